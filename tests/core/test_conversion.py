"""Scalars, lists, ranges and arrays of another dtype are cast to the operand's."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    ALL_DTYPES,
    DTYPES,
    assert_same,
    check,
    to_mlx,
    values_for,
)

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.parametrize(
    ("dtype", "scalar", "wanted"),
    [
        (mx.int64, 7, 7),
        (mx.int64, True, 1),
        (mx.int64, -(2**63), -(2**63)),
        (mx.int64, 2**63 - 1, 2**63 - 1),
        (mx.uint64, 2**63, 2**63),
        (mx.uint64, 2**64 - 1, 2**64 - 1),
        (mx.int64, np.int64(2**53 + 1), 2**53 + 1),
        (mx.int64, float(2**40 + 1), 2**40 + 1),
        (mx.int64, -1.5, -1),
    ],
)
def test_scalar_updates_keep_their_bits(dtype, scalar, wanted):
    result = s64.at(mx.zeros(2, dtype))[mx.array([1])].set(scalar)
    assert result.dtype == dtype
    assert result.tolist() == [0, wanted]


def test_updates_are_cast_before_they_are_applied():
    x = s64.at(mx.array([-3], mx.int64))[mx.array([0])]
    assert x.add(1.5).tolist() == [-2]
    assert x.add(mx.array([1.5])).tolist() == [-2]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("update_dtype", ["bool", "int8", "uint32", *DTYPES])
def test_updates_of_another_dtype(dtype, update_dtype):
    updates = np.array([-1, 0, 100]).astype(update_dtype)
    check("add", np.full(2, 2**60 + 1, dtype), np.array([0, 1, 1]), updates)


@pytest.mark.parametrize(
    ("dtype", "updates", "wanted"),
    [
        ("uint64", [2**64 - 1, 1], [2**64 - 1, 1]),
        ("int64", [2**53 + 1, 2.5], [2**53 + 1, 2]),
        ("int64", (True, np.uint8(200)), [1, 200]),
        ("int64", range(2**62, 2**62 + 2), [2**62, 2**62 + 1]),
        ("int64", range(1, 2**31, 2**31 - 2), [1, 2**31 - 1]),
        ("int8", range(127, -200, -255), [127, -128]),
        ("int64", np.array([2.0**40 + 1, -1.5]), [2**40 + 1, -1]),
        ("int64", np.array([2**40, 1], ">i8")[::-1], [1, 2**40]),
        ("int64", np.broadcast_to(np.int16(-3), 2), [-3, -3]),
        ("int32", np.array([2**40 + 5, -1]), [5, -1]),
        ("int64", [mx.array(2**53 + 1), mx.array(0.5)], [2**53 + 1, 0]),
        ("uint64", [np.array(2**63, np.uint64), -0.5], [2**63, 0]),
        ("uint32", [2**32 - 1, 0], [2**32 - 1, 0]),
        ("bool", [256, 0.0], [True, False]),
        ("bool", 0.5, [True, True]),
        ("float32", [2**100, 1e300], [2.0**100, np.inf]),
        ("float32", 1e300, [np.inf, np.inf]),
        ("float16", np.float32(0.5), [0.5, 0.5]),
        ("bfloat16", np.bool_(True), [1, 1]),
        ("float64", 0.1, [0.1, 0.1]),
        ("float64", [2**53 - 1, 5e-324], [2**53 - 1, 5e-324]),
        ("float64", [[[0.1, 1e300]]], [0.1, 1e300]),
        ("float64", np.array([0.1, 1e300], ">f8")[::-1], [1e300, 0.1]),
        ("float64", np.float64(0.1), [0.1, 0.1]),
        ("float64", np.array([2**53 - 1, -3]), [2**53 - 1, -3]),
        ("float64", range(2**31 - 2, 2**31), [2**31 - 2, 2**31 - 1]),
        ("float64", [mx.array(0.1, mx.float64), mx.array(2**40 + 1)], [0.1, 2**40 + 1]),
        ("complex64", 1 - 2j, [1 - 2j, 1 - 2j]),
        ("complex64", [True, np.complex64(2j)], [1, 2j]),
        ("complex64", np.array([0.1j, 2]), [0.1j, 2]),
        ("complex64", range(2), [0, 1]),
        ("complex64", [mx.array(1), 2j], [1, 2j]),
    ],
    ids=str,
)
def test_python_and_numpy_values_are_cast_with_no_dtype_between(dtype, updates, wanted):
    result = s64.at(to_mlx(np.zeros(2, dtype)))[[0, 1]].set(updates)
    assert_same(result, np.array(wanted, dtype))


def test_numpy_data_is_read_at_the_call():
    index, updates = np.array([0]), np.array([5])
    result = s64.at(mx.zeros(2, mx.int64))[index].add(updates)
    index[0], updates[0] = 1, 6
    assert result.tolist() == [5, 0]


def test_an_object_that_converts_itself_to_an_mlx_array():
    class Wrapped:
        def __mlx_array__(self):
            return mx.array([2**40], mx.int64)

    assert s64.at(mx.zeros(1, mx.int64))[0].add(Wrapped()).tolist() == [2**40]


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_lists_of_plain_numbers_match_arrays(dtype):
    values = values_for("set", np.random.default_rng(0), (3, 2, 60), dtype).real
    x, nested = to_mlx(np.zeros(values.shape, dtype)), values.astype(object).tolist()
    nested[1] = tuple(nested[1])
    assert_same(s64.at(x)[mx.arange(3)].set(nested), values.astype(dtype))


def test_one_odd_item_late_in_a_list_of_plain_numbers():
    def last_of(items, dtype):
        return s64.at(mx.zeros(len(items), dtype))[:].set(items).tolist()[-1]

    assert last_of([1] * 99 + [2.5], mx.int8) == 2
    assert last_of([1.5] * 99 + [-1], mx.float16) == -1
    assert last_of([True] * 99 + [2], mx.bool_) is True
    assert last_of([1] * 99 + [2**64 - 1], mx.uint64) == 2**64 - 1
    for value, dtype in [(128, mx.int8), (-1, mx.uint64), (10**400, mx.float32)]:
        with pytest.raises(ValueError, match="does not fit"):
            last_of([1] * 99 + [value], dtype)
    with pytest.raises(ValueError, match="differ in shape"):
        s64.at(mx.zeros((2, 2)))[:].set([[1, 2], [3]])
    for items, dtype in [([1, 2.5], mx.float32), ([True, 2], mx.int64)]:
        assert s64.segment_max(items, [0, 0], 1).dtype == dtype
