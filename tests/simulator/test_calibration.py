"""MLX's own scatter and sort kernels pass every rule, and give the right results.

They are read from the installed wheel, and assembled as MLX's JIT does.
"""

import mlx.core as mx
import numpy as np
import pytest

import metalsim
from metalsim import stock


@pytest.mark.parametrize("schedule", metalsim.SCHEDULES)
@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize("method", stock.OPS)
def test_mlx_kernels_match_mlx_on_the_cpu(method, dtype, schedule):
    rng = np.random.default_rng(0)
    # Which duplicate wins an assignment is not defined on a GPU.
    rows, count = (2000, 1501) if method == "set" else (40, 1501)
    index = rng.choice(np.arange(-rows // 2, rows // 2), count, replace=method != "set")
    # Small whole numbers, so that neither order nor overflow matters.
    values = [-1, 1, 1, 1, -1, 2] if method == "multiply" else np.arange(-999, 999)
    start = rng.choice(values, (rows, 11)).astype(dtype)
    updates = mx.array(rng.choice(values, (count, 11)).astype(dtype))
    index, out, wanted = mx.array(index, mx.int32), mx.array(start), mx.array(start)
    with mx.stream(mx.cpu):
        if method == "set":
            wanted[index] = updates
        else:
            wanted = getattr(wanted.at[index], method)(updates)
    mx.eval(wanted)

    with metalsim.settings(schedule=schedule, max_threads=stock.THREADS):
        stock.scatter(method, out, index, updates, rows_per_thread=4)
    assert not np.array_equal(wanted, start)
    np.testing.assert_array_equal(np.array(out), np.array(wanted), strict=True)


@pytest.mark.parametrize(
    ("dtype", "message"),
    [("int64", "zero size arrays.*uint_or_packed<long>"), ("uint64", "only 32-bit")],
)
def test_mlx_kernels_do_not_compile_for_64_bits(dtype, message):
    with pytest.raises(RuntimeError, match=f"(?s){message}"):
        stock.set_kernel("add", dtype)


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_mlx_sort_kernels_give_a_stable_order(dtype):
    keys = np.random.default_rng(0).integers(-99, 99, 5000).astype(dtype)
    with metalsim.settings(max_threads=stock.THREADS):
        order = stock.argsort(mx.array(keys))
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
