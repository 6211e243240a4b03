"""`where`, and the two hints: `unique_indices` and `indices_are_sorted`.

A hint is a fact about the indices that the caller states and nothing checks.
"""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    ALL,
    DTYPES,
    ENGINES,
    METHODS,
    WIDE_FLOATS,
    call,
    check,
    check_random,
    full_range,
    to_mlx,
    to_numpy,
)


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("method", [*ENGINES, "get"])
@pytest.mark.parametrize("shape", [(), (400, 1), (3,), (400, 3)], ids=str)
def test_where_skips_updates_by_row_or_by_element(stream, shape, method, mode):
    rng = np.random.default_rng(0)
    where = np.asarray(rng.random(shape) < 0.5)
    for rows in (9, 9000):
        index = rng.integers(-10, 10, 400)
        check_random(method, rng, (rows, 3), index, where=where, mode=mode)


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("arrays", [2, 3, 4, 7])
def test_where_and_a_mask_beside_many_index_arrays(stream, arrays, method):
    rng = np.random.default_rng(arrays)
    index = (*rng.integers(-2, 3, (arrays, 30, 1)), np.array([True, False, True]), ALL)
    x = full_range(rng, (2,) * arrays + (3, 4), "int64")
    updates, where = full_range(rng, (30, 1, 4), "int64"), rng.random((30, 1, 4)) < 0.7
    check(method, x, index, updates, where=where)
    check("get", x, index, updates, where=where)


def test_raise_ignores_the_indices_that_where_skips(stream):
    selection = s64.at(mx.zeros((3, 2), mx.int64))[[1, 99, -99]]
    first = [[True], [False], [False]]
    assert selection.add(1, where=first, mode="raise").sum().item() == 2
    assert selection.add(1, where=False, mode="raise").sum().item() == 0
    with pytest.raises(IndexError, match="Index 99 "):
        selection.add(1, where=[[True] * 2, [False, True], [False] * 2], mode="raise")


# The CPU's loops do not read either hint.
@pytest.mark.gpu_only
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("method", METHODS)
def test_unique_indices(stream, method, dtype):
    rng = np.random.default_rng(1)
    index = rng.permutation(700)
    check_random(method, rng, (600, 2), index, dtype, unique_indices=True)
    # Clipping sends distinct indices to one slot, so the hint must be ignored.
    check_random(method, rng, (9,), index, dtype, unique_indices=True, mode="clip")


@pytest.mark.gpu_only
@pytest.mark.parametrize("dtype", ["int64", "int32", "int8", *WIDE_FLOATS])
@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.races
def test_a_false_hint_harms_only_the_slots_that_are_indexed(stream, method, dtype):
    rng = np.random.default_rng(2)
    x, index = np.arange(99).astype(dtype), rng.choice([3, 50, 200], 900)
    hints = {"unique_indices": True, "indices_are_sorted": True}
    result = to_numpy(call(method, to_mlx(x), index, index // 2, **hints))
    assert np.flatnonzero(result != x).tolist() in ([], [3], [50], [3, 50])


# Long rows are left out, because their kernel does not read the hint.
SORTED_SHAPES = [(40,), (9000,), (9000, 3)]


def check_runs(method, shape, is_masked, **options):
    rng = np.random.default_rng(3)
    index = np.arange(600).repeat(
        rng.choice([1, 2, 3, 40], 600, p=[0.97, 0.01, 0.015, 0.005])
    )
    if is_masked:
        options["where"] = rng.random((index.size, *[1] * (len(shape) - 1))) < 0.9
    check_random(method, rng, shape, index, **options)


@pytest.mark.gpu_only
@pytest.mark.parametrize("method", [*ENGINES, "bitwise_xor"])
@pytest.mark.parametrize("shape", SORTED_SHAPES, ids=str)
def test_sorted_indices(stream, shape, method):
    for is_masked in (False, True):
        check_runs(method, shape, is_masked, indices_are_sorted=True)


@pytest.mark.simulator
@pytest.mark.parametrize("shape", SORTED_SHAPES, ids=str)
def test_the_sorted_hint_saves_the_sample(shape):
    import metalsim

    def threadgroup_atomics(**hint):
        with metalsim.counters() as c:
            check_runs("add", shape, False, **hint)
        return c.threadgroup_atomics

    assert 0 == threadgroup_atomics(indices_are_sorted=True) < threadgroup_atomics()


@pytest.mark.simulator
def test_hints_save_device_atomics():
    import metalsim

    def atomics(method, index, **hint):
        with metalsim.counters() as c:
            check_random(method, np.random.default_rng(0), (2**17,), index, **hint)
        return c.device_atomics

    distinct = np.arange(2**12)
    for method in METHODS:
        assert atomics(method, distinct) > 0
        assert atomics(method, distinct, unique_indices=True) == 0
    runs = np.arange(2**17) * 3 // 4
    assert atomics("add", runs, indices_are_sorted=True) == 1.5 * runs.size
    with metalsim.counters() as c:
        x = mx.zeros(runs.size, mx.int64)
        mx.eval(s64.scatter_add(x, runs, 2**32 + 1, indices_are_sorted=True))
    assert c.device_atomics == 1.5 * runs.size
    with metalsim.counters() as c:
        mx.eval(s64.scatter_add(x, distinct, 1, unique_indices=True))
    assert c.device_atomics == 0
