"""The CPU's loops over grouped entries, at sizes where threads share the work."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from entry_cases import Case, draw_values
from reference import assert_same, assert_same_bits, check, to_mlx, to_numpy

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("cpu")]


def skewed_ids(rng, size, count):
    return (rng.random(size) ** 6 * (count + 1)).astype(np.int32)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "softmax"])
def test_the_bits_do_not_depend_on_the_threads(name):
    rng = np.random.default_rng(0)
    ids, x = (
        skewed_ids(rng, 150_000, 900),
        rng.standard_normal((150_000, 9), np.float32),
    )
    fused = {} if name == "softmax" else {"indices": rng.permutation(len(ids))}

    def function(x, weights):
        more = fused | {"weights": weights} if fused else {}
        return getattr(s64, f"segment_{name}")(
            x, s64.Segments.from_ids(ids, 900), **more
        )

    results = []
    for threads in (1, 5):
        s64.set_thread_limit(threads)
        primals = [mx.array(x), mx.array(x[:, 0])]
        outputs, gradients = mx.vjp(function, primals, [function(*primals)])
        results.append(to_numpy((*outputs, *gradients)))
    for ours, wanted in zip(*results, strict=True):
        assert_same_bits(ours, wanted)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_plain_ids_with_long_rows(reduction, dtype):
    rng = np.random.default_rng(0)
    ids = skewed_ids(rng, 15_000, 4000) - 1
    data = draw_values(rng, (len(ids), 37), dtype)
    case = Case(reduction, data, 0, 3990, ids, "plain", None, False, None)
    assert_same(case.call(to_mlx(data)), case.wanted())


def test_a_segment_of_up_to_512_long_rows_keeps_the_bits_of_numpy():
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.arange(512 * 30) % 30)
    data, wanted = (
        rng.standard_normal((len(ids), 40), np.float32),
        np.zeros((30, 40), "f"),
    )
    np.add.at(wanted, ids, data)
    assert_same_bits(s64.segment_sum(data, ids, 30), wanted)


def test_a_long_sum_of_float64_rows_keeps_the_bits_of_numpy():
    data = np.random.default_rng(0).standard_normal((20_000, 40))
    ids, wanted = np.arange(len(data)) % 3, np.zeros((4000, 40))
    np.add.at(wanted, ids, data)
    assert_same_bits(s64.segment_sum(data, ids, 4000), wanted)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_sum_of_halves_rounds_once(dtype):
    """As float32 it would be a tie, which goes down to 1."""
    half_step = 2.0 ** -(11 if dtype == "float16" else 8)
    terms = np.array([1024, 1024 * half_step, 2.0**-20])
    data = to_mlx(np.repeat(terms[:, None], 5, 1).astype(dtype))
    found = s64.segment_sum(data, s64.Segments.from_offsets([0, 3]))
    assert found.tolist() == [[1024 * (1 + 2 * half_step)] * 5]


@pytest.mark.parametrize("dtype", ["int64", "float16", "float32"])
@pytest.mark.parametrize("method", ["add", "multiply", "set"])
def test_a_large_update_through_a_mask(method, dtype):
    rng = np.random.default_rng(0)
    x = draw_values(rng, (300, 70), dtype)
    check(method, x, rng.random(x.shape) < 0.5, 3)
