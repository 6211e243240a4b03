"""Every specialisation of the shaders is built and run.

On a Mac they go through Apple's compiler.
"""

import itertools
import re

import mlx.core as mx
import numpy as np
import pytest

from keys import check_groups, check_lookup, check_nonzero, check_table, columns_of
from mlx_scatter64 import (
    argsort,
    atomic_add,
    atomic_cas,
    group,
    lookup,
    nonzero,
    segment_sum,
)
from mlx_scatter64._cli.check import cases as check_cases
from mlx_scatter64._cli.check.command import describe_mismatch
from mlx_scatter64._cli.check.segments import SEGMENT_CASES
from mlx_scatter64._cli.check.transforms import CompositeCase
from mlx_scatter64._core.options import Options
from mlx_scatter64._ext import (
    find_ties,
    metal_kernels,
    metal_plan,
    offsets_of_counts,
    segment_softmax,
    strategy_of,
)
from mlx_scatter64._indexing.parser import ParsedIndex
from pages import ROOT
from reference import (
    DTYPES,
    INEXACT,
    assert_same,
    call,
    check,
    check_random,
    expected,
    methods_of,
    to_mlx,
    to_numpy,
)
from sorting import check_argsort, check_repeat

KERNELS = {kernel.name: kernel for kernel in metal_kernels()}
WIDE = {name for name, kernel in KERNELS.items() if kernel.is_wide}


def planned(result):
    return {p.kernel.name for p in metal_plan(result).passes}


def plannable(names):
    """A call on the CPU has a plan too, but there MLX does the casts."""
    on_gpu = mx.default_device() == mx.gpu
    return {name for name in names if on_gpu or "widen_to_float64" not in name}


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_builds(name):
    assert KERNELS[name].build() is None


def files_in(kernel):
    return re.findall(r'(?m)^#line 1 "(.*)"$', kernel.source())


def test_a_kernel_compiles_one_engine_at_most_and_each_file_once():
    for kernel in KERNELS.values():
        files = files_in(kernel)
        assert len(files) == len(set(files))
        assert sum("engines/" in file for file in files) <= 1


def test_every_shader_file_is_part_of_some_kernel():
    used = {ROOT / file for kernel in KERNELS.values() for file in files_in(kernel)}
    assert used == set(ROOT.glob("kernels/**/*.*"))


@pytest.mark.usefixtures("gpu")
def test_the_check_command_runs_every_kernel_with_32_bit_offsets():
    used = set()
    for case in check_cases.cases():
        if not isinstance(case, CompositeCase):
            used |= planned(case.problem().scatter())
    assert used == plannable(KERNELS) - WIDE


def run(used, method, shape, where, dtype, **options):
    """Compares a call with NumPy, and adds its kernels to `used`."""
    check_random(method, np.random.default_rng(0), shape, where, dtype, **options)
    x = to_mlx(np.zeros(shape, dtype))
    used |= planned(call(method, x, to_mlx(where), 1, **options))


def run_sums(used, shape, index):
    """Sums of half precision, of float64 and of narrower updates."""
    for dtype in ("float16", "bfloat16", "float64"):
        run(used, "add", shape, index, dtype)
    few = to_mlx(index)[:100]
    mx.eval(few)
    for dtype in ("float16", "float32"):
        run(used, "add", shape, few, dtype)
    # Its totals are hashed.
    run(used, "add", (2**14,), few, "float16")
    x = np.ones(shape, np.int64)
    updates = to_mlx(np.full((*index.shape, *shape[1:]), -1, np.int8))
    for method, dtype in itertools.product(("add", "multiply"), (np.int32, np.int64)):
        check(method, x.astype(dtype), index, updates)
        used |= planned(call(method, to_mlx(x.astype(dtype)), to_mlx(index), updates))


def run_long_sum(used, data, ids, size):
    """`data` is all ones."""
    result = segment_sum(data, ids, size)
    # This evaluates the inputs, so that the plan sees their real strides.
    assert strategy_of(result)
    used |= planned(result)
    assert (np.bincount(np.array(ids), minlength=size) == np.array(result).T).all()


def run_softmax(used, ids):
    """`ids` are from 0 to 39. All the values are equal."""
    x = mx.ones(len(ids))
    mx.eval(x)
    shares = segment_softmax(x, ParsedIndex([ids]), Options("softmax"), (40,))
    used |= planned(shares)
    np.testing.assert_allclose(shares, 1 / np.bincount(ids)[np.array(ids)], 1e-5)


def run_segments(used):
    """tests/ops/test_fused_segments.py and test_grouped.py go into more detail."""
    for case in SEGMENT_CASES:
        problem = case.problem()
        used |= planned(result := problem.scatter())
        assert describe_mismatch(result, problem) is None


def run_ties(used, shape, index):
    x = np.random.default_rng(0).integers(0, 2, shape)
    ties = find_ties(to_mlx(x), ParsedIndex([index]), Options("ties"), mx.array(1))
    used |= planned(ties)
    assert_same(ties, expected("get", x, to_numpy(index), 0) == 1)


def run_atomics(used, index):
    """`index` begins 3, 3, 1 and goes on with zeros."""
    x = mx.array([0, 5, 0, 7], mx.int64)
    added = atomic_add(x, index, 2)
    swapped = atomic_cas(x, index, 7, 1)
    used |= planned(added[0]) | planned(swapped[0])
    zeros = index.size - 3
    assert added[0].tolist() == [2 * zeros, 7, 0, 11]
    assert added[1].tolist() == [7, 9, 5, *range(0, 2 * zeros, 2)]
    assert [a.tolist() for a in swapped] == [[0, 5, 0, 1], [7, 1, 5] + [0] * zeros]


def run_searches(used, index):
    """Keys of each width. The long ones are enough to be sampled."""
    short = index[:99]
    for keys in (np.tile(index, 7), index.astype("int32"), (short % 2, short << 40)):
        for sort in (False, True):
            groups = group(to_mlx(keys), 50, sort)
            used |= planned(groups.ids)
            check_groups(groups, keys, 50, sort)
        used |= planned(lookup(keys, keys))
        check_lookup(keys, keys)
        many = tuple(np.resize(column, 6000) for column in columns_of(keys))
        few = tuple(column[:50] for column in many)
        used |= planned(lookup(many, few))
        check_lookup(many, few)
        table = check_table([few, columns_of(keys)]).reserve(2**13)
        used |= planned(table.insert(few)[0].find(few))
    cube = index.reshape(3, 4, -1) % 3
    for x in to_mlx((index > 0, cube, cube.astype("int16"), cube.astype("int32"))):
        used |= planned(nonzero(x, 9)[0])
        check_nonzero(x)


def run_sorts_and_repeats(used, index):
    for rows in (99, 1100):
        keys = tuple(np.resize(index, rows).astype(t) for t in ("?", "f2", "i4", "f8"))
        used |= planned(argsort(to_mlx(keys)))
        check_argsort(keys)
    # Enough counts to take two passes.
    counts = np.resize(index, 2**17)
    used |= planned(
        offsets_of_counts(to_mlx(counts), mx.default_stream(mx.default_device()))
    )
    check_repeat(counts, counts, 50)


@pytest.mark.usefixtures("stream")
def test_every_kernel_with_32_bit_offsets():
    index = np.random.default_rng(0).integers(-41, 41, 600)
    used = set()
    paths = [((40,), "int16"), ((40,), "int32"), ((40,), "int64"), ((40, 64), "int32")]
    for shape, index_dtype in paths:
        for dtype in [*DTYPES, "int32", "float32"]:
            for method in [*methods_of(dtype), "get"]:
                run(used, method, shape, index.astype(index_dtype), dtype)
        run(used, "maximum", shape, index.astype(index_dtype), "float64")
        run_sums(used, shape, index.astype(index_dtype))
        run_ties(used, shape, to_mlx(index.astype(index_dtype)))
        ids = (index % 40).astype("u" + index_dtype)
        run_long_sum(used, mx.ones((600, *shape[1:])), ids, 40)
        distinct = np.arange(40, dtype=index_dtype)
        run(used, "add", shape, distinct, "int64", unique_indices=True)
    for dtype in INEXACT:
        run(used, "multiply", (40,), index, dtype, deterministic=True)
    run(used, "multiply", (40,), index[:99], "float64")
    run(used, "add", (40,), np.arange(40), "float64", unique_indices=True)
    run(used, "add", (3,) * 5, (index % 3,) * 5, "int8")
    for dtype in ("int8", "float64"):
        run(used, "add", (9,), slice(1, None), dtype)
    for index_dtype in (mx.int16, mx.int32, mx.int64):
        run_atomics(used, mx.array([3, 3, 1] + [0] * 2000, index_dtype))
    run_searches(used, index)
    run_sorts_and_repeats(used, index)
    run_segments(used)

    floats = np.arange(3, dtype=np.float32)
    check("add", np.zeros(3), slice(3), floats)
    used |= planned(call("add", to_mlx(np.zeros(3)), slice(3), to_mlx(floats)))
    assert used == plannable(KERNELS) - WIDE


def test_an_update_past_31_bits_of_slots(stream):
    mx.clear_cache()
    rows, columns = 2**16, 2**15 + 1
    # Nothing else holds these 2 GiB, so they are updated in place.
    x = mx.zeros((rows // 8, columns), mx.int64).view(mx.int8).reshape(rows, columns)
    x = call("add", x, ([rows - 1], [columns - 1]), 3)
    mx.eval(x)
    values = np.array(x, copy=False)
    assert (values[-1, -1], np.count_nonzero(values)) == (3, 1)


@pytest.fixture(scope="module")
def far_apart():
    """Views that span 2 GiB of a buffer: 3 bytes, unaligned int64s, and 513 bytes."""
    mx.clear_cache()
    words = mx.full((2**11 + 1, 2**18), 0x03030303, mx.uint32)
    words[-1, :2] = 1
    views = (
        words.view(mx.uint8)[:: 2**10, 0],
        words.flatten()[1:-1].view(mx.int64)[:: 2**27],
        words.view(mx.uint8)[::4, 0],
    )
    mx.eval(views)
    return views


@pytest.mark.usefixtures("stream")
def test_every_kernel_with_64_bit_offsets(far_apart):
    index, unaligned, many_ids = far_apart
    assert index.tolist() == [3, 3, 1]
    repeated = mx.broadcast_to(index, (300, 3))
    mx.eval(repeated)
    used = set()
    for shape, where in [((50,), index), ((5,), repeated), ((4,) * 5, (index,) * 5)]:
        for dtype in [*DTYPES, "int16", "float32"]:
            for method in [*methods_of(dtype), "get"]:
                run(used, method, shape, where, dtype)
    for dtype in INEXACT:
        run(used, "multiply", (5, 2), repeated, dtype, deterministic=True)
    run(used, "maximum", (5,), repeated, "float64")
    for dtype in ("int64", "float64"):
        run(used, "add", (4, 4), (index, mx.arange(3)), dtype, unique_indices=True)
    run_atomics(used, index)
    run_sums(used, (5,), repeated)
    run_ties(used, (5,), repeated)
    run_long_sum(used, mx.ones(513), many_ids, 4)
    run_softmax(used, many_ids)

    # Here the strides of the operand and of the updates are the long ones.
    check("add", np.arange(3), np.arange(3), unaligned)
    check("add", index, 1, 1)
    check("add", np.zeros(4, np.uint8), slice(1, None), index)
    used |= planned(call("add", index, slice(3), index))
    check("add", np.zeros(3), slice(3), index)
    used |= planned(call("add", to_mlx(np.zeros(3)), slice(3), index))
    mask = index.view(mx.bool_)
    mx.eval(mask)
    check("add", np.zeros(3), slice(3), 0.1, where=mask)
    used |= planned(call("add", to_mlx(np.zeros(3)), slice(3), 0.1, where=mask))
    assert plannable(WIDE) - used == set()
