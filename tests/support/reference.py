"""NumPy's answer to a scatter, and data that makes a wrong answer show.

In all of the tests, the *operand* `x` is the array that is updated, a *slot* is one of
its elements, and a *method* is the name of a method of `at(x)[index]`.
"""

import ml_dtypes
import mlx.core as mx
import numpy as np

import mlx_scatter64 as s64
from mlx_scatter64._ext import with_strategy

UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}
# The methods that integers have.
METHODS = [*(name for name in UFUNCS if name != "divide"), "set"]
# One method for each of the GPU's engines: sums, extrema, products and assignment.
ENGINES = ["add", "maximum", "multiply", "set"]
DTYPES = ["int64", "uint64"]
INDEX_DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32"]
WIDE_FLOATS = ["float64", "complex64"]
INEXACT = [*FLOATS, *WIDE_FLOATS]
ALL_DTYPES = ["bool", *INDEX_DTYPES, *INEXACT]
ARITHMETIC = ["add", "subtract", "multiply", "divide"]
ALL = slice(None)


def methods_of(dtype):
    if dtype in INEXACT:
        return [name for name in (*UFUNCS, "set") if "bitwise" not in name]
    return [name for name in METHODS if (dtype, name) != ("bool", "subtract")]


def as_tuple(index):
    return index if isinstance(index, tuple) else (index,)


def integer_arrays(ndim, items):
    """For each integer array in an index, its position in `items` and its axis."""

    def axes(item):
        if item is None or item is ...:
            return 0
        return np.ndim(item) if np.asarray(item).dtype == bool else 1

    axis = 0
    for place, item in enumerate(items):
        is_array = isinstance(item, np.ndarray | list | range)
        if is_array and np.asarray(item).dtype != bool:
            yield place, axis
        axis += ndim - sum(map(axes, items)) if item is ... else axes(item)


def selected_slots(shape, index, mode):
    """The flat slot of each update, or -1 where it is dropped."""
    slots = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    index = list(as_tuple(index))
    arrays = list(integer_arrays(len(shape), index))
    dropped = np.False_
    for place, axis in arrays:
        size, item = shape[axis], np.asarray(index[place])
        inside = (item >= -size) & (item < size)
        nearest_end = np.where(item < 0, 0, max(size - 1, 0))
        index[place] = np.where(inside, item.astype(np.int64), nearest_end)
        index[place] += size * (index[place] < 0)
        dropped = dropped | (~inside & (mode != "clip"))
    if arrays:
        # Dropped updates point at a padding of -1 after the first indexed axis.
        place, first = arrays[0]
        padded = {first} | {axis for _, axis in arrays if shape[axis] == 0}
        padding = [(0, int(axis in padded)) for axis in range(len(shape))]
        slots = np.pad(slots, padding, constant_values=-1)
        index[place] = np.where(dropped, shape[first], index[place])
    return np.asarray(slots[tuple(index)])


def expected(method, x, index, updates, mode="drop", where=True):
    """NumPy's result for `call`. For "get", the updates are the fill values."""
    slots = np.where(where, selected_slots(x.shape, index, mode), -1)
    updates = np.broadcast_to(np.asarray(updates).astype(x.dtype), slots.shape)
    result = x.flatten()
    if method == "get":
        gathered = updates.copy()
        gathered[slots >= 0] = result[slots[slots >= 0]]
        return gathered
    slots, updates = slots[slots >= 0], updates[slots >= 0]
    if method == "set":
        # NumPy does not promise which duplicate an assignment keeps.
        distinct, last = np.unique(slots[::-1], return_index=True)
        result[distinct] = updates[::-1][last]
    else:
        with np.errstate(all="ignore"):
            UFUNCS[method].at(result, slots, updates)
    return result.reshape(x.shape)


def to_mlx(value):
    if isinstance(value, tuple):
        return tuple(map(to_mlx, value))
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == ml_dtypes.bfloat16:
        # Older releases of MLX do not take it.
        result = mx.array(bits_of(value)).view(mx.bfloat16, stream=mx.cpu)
        mx.eval(result)
        return result
    return mx.array(value, mx.float64 if value.dtype == np.float64 else None)


def to_numpy(value):
    if isinstance(value, tuple):
        return tuple(map(to_numpy, value))
    if not isinstance(value, mx.array):
        return value
    # NumPy would swallow an error, such as a shader that does not compile.
    mx.eval(value)
    if value.dtype == mx.bfloat16:
        return np.array(value.view(mx.uint16)).view(ml_dtypes.bfloat16)
    return np.array(value)


def assert_same(actual, wanted):
    actual, wanted = to_numpy(actual), np.asarray(wanted)
    assert actual.dtype == wanted.dtype
    if wanted.dtype == ml_dtypes.bfloat16:
        actual, wanted = actual.astype(np.float32), wanted.astype(np.float32)
    np.testing.assert_array_equal(actual, wanted, strict=True)


def bits_of(values):
    return values.view(f"uint{8 * values.itemsize}")


def assert_same_bits(actual, wanted):
    """Any NaN matches any other. The parts of a complex number count separately."""
    actual = to_numpy(actual)
    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
    real = np.float32 if wanted.dtype == np.complex64 else wanted.dtype
    actual, wanted = (a.flatten().view(real) for a in (actual, wanted))
    with np.errstate(invalid="ignore"):
        same = (bits_of(actual) == bits_of(wanted)) | np.isnan(actual) & np.isnan(
            wanted
        )
    assert np.flatnonzero(~same)[:9].tolist() == []


def call(method, x, index, updates, strategy=None, **options):
    """`at(x)[index].<method>(updates)`, with a strategy forced if one is given."""
    selection = s64.at(x)[index]
    if method == "get":
        return selection.get(fill_value=updates, **options)
    result = getattr(selection, method)(updates, **options)
    return with_strategy(result, strategy) if strategy else result


def check(method, x, index, updates, **options):
    """Compare a call with NumPy. The arrays may be NumPy's or MLX's."""
    x, index, updates = to_mlx((x, index, updates))
    before = to_numpy((x, index, updates))
    mode, where = options.get("mode", "drop"), to_numpy(options.get("where", True))
    wanted = expected(method, *before, mode, where)
    assert_same(call(method, x, index, updates, **options), wanted)
    assert_same(x, before[0])


def full_range(rng, shape, dtype):
    return np.asarray(rng.integers(0, 2**64, shape, np.uint64)).view(dtype)


def any_bits(rng, count, dtype):
    return full_range(rng, count, "uint64").view(dtype)[:count]


def exact_floats(method, rng, shape, per_slot):
    """Values whose sums and products are exact in every dtype and in any order."""
    rare = rng.random(shape) < 2 / per_slot
    if method in ("add", "subtract"):
        return np.where(rare, rng.integers(-4, 5, shape), 0)
    if method in ("multiply", "divide"):
        powers = np.where(rare, rng.choice([0.5, 2], shape), 1)
        return powers * rng.choice([-1, 1], shape)
    special = rng.choice([np.nan, -np.nan, np.inf, -np.inf], shape)
    is_special = rng.random(shape) < 0.05 / per_slot
    return np.where(is_special, special, rng.normal(0, 100, shape))


def exact_complex(method, rng, shape, per_slot):
    real, imaginary = (exact_floats(method, rng, shape, per_slot) for _ in range(2))
    if method in ("multiply", "divide"):
        return np.asarray(real * rng.choice([1, 1j], shape), np.complex64)
    if method in ("maximum", "minimum"):
        # So that real parts tie.
        real = np.round(real / 64)
    return complex_of(real, imaginary)


def complex_of(real, imaginary):
    """Unlike `real + 1j * imaginary`, this keeps infinities and signed zeros."""
    parts = np.stack([real, imaginary], axis=-1).astype(np.float32)
    return parts.view(np.complex64)[..., 0]


def values_for(method, rng, shape, dtype, per_slot=1):
    """Full-range values, for up to `per_slot` updates to each slot.

    They are chosen so that every update matters. Plain random bits would soon take a
    product or an AND to 0, where a lost update could not be seen.
    """
    if dtype == "complex64":
        return exact_complex(method, rng, shape, per_slot)
    if dtype in INEXACT:
        return np.asarray(exact_floats(method, rng, shape, per_slot)).astype(dtype)
    if dtype == "bool":
        is_rare = rng.random(shape) < 0.5 / per_slot
        return np.asarray(is_rare ^ (method in ("multiply", "minimum", "bitwise_and")))
    width = 8 * np.dtype(dtype).itemsize
    bits = full_range(rng, shape, "uint64")
    rare = rng.random(shape) < min(0.25, 4 / per_slot)
    if method == "multiply":
        bits = np.where(rare, bits, bits | 1)
    elif method in ("maximum", "minimum") and width == 64:
        highs = np.array([0, 1, 2**31 - 1, 2**31, 2**32 - 1], np.uint64) << 32
        tied = rng.choice(highs, shape) | bits >> 32
        bits = np.where(rng.random(shape) < 0.75, tied, bits)
    elif method in ("bitwise_and", "bitwise_or") and per_slot > 2:
        one_bit = np.uint64(1) << bits % width
        bits = np.where(rng.random(shape) < width / 2 / per_slot, one_bit, 0)
        bits = ~bits if method == "bitwise_and" else bits
    return np.asarray(bits).astype(dtype)


def check_random(method, rng, shape, index, dtype="int64", **options):
    """Compare with NumPy on a random operand and random updates."""
    slots = selected_slots(shape, to_numpy(index), "clip")
    per_slot = np.unique(slots, return_counts=True)[1].max(initial=1)
    x = values_for(method, rng, shape, dtype, per_slot)
    updates = values_for(method, rng, slots.shape, dtype, per_slot)
    check(method, x, index, updates, **options)
