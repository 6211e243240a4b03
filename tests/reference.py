"""NumPy's answer to a scatter, and data that makes a wrong answer show."""

import mlx.core as mx
import numpy as np

import mlx_scatter64 as s64

UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}
METHODS = [*UFUNCS, "set"]
# One method for each way that the GPU reaches a result.
ENGINES = ["add", "maximum", "multiply", "set"]
DTYPES = ["int64", "uint64"]
INDEX_DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ALL = slice(None)


def as_tuple(index):
    return index if isinstance(index, tuple) else (index,)


def selected_slots(shape, index, mode):
    """The flat slot of each update, or -1 where it is dropped."""
    slots = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    index = list(as_tuple(index))
    axes = [axis for axis, item in enumerate(index) if not isinstance(item, slice)]
    dropped = False
    for axis in axes:
        size, item = shape[axis], np.asarray(index[axis])
        inside = (item >= -size) & (item < size)
        nearest_end = np.where(item < 0, 0, size - 1)
        index[axis] = np.where(inside, item.astype(np.int64), nearest_end)
        dropped = dropped | ~inside
    if axes and mode == "drop":
        # One more place on the first indexed axis takes what is dropped.
        first = axes[0]
        padding = [(0, int(axis == first)) for axis in range(len(shape))]
        slots = np.pad(slots, padding, constant_values=-1)
        wrapped = index[first] + shape[first] * (index[first] < 0)
        index[first] = np.where(dropped, shape[first], wrapped)
    return np.asarray(slots[tuple(index)])


def expected(method, x, index, updates, mode="drop"):
    slots = selected_slots(x.shape, index, mode)
    updates = np.broadcast_to(np.asarray(updates).astype(x.dtype), slots.shape)
    slots, updates = slots[slots >= 0], updates[slots >= 0]
    result = x.flatten()
    if method == "set":
        # NumPy does not promise which duplicate an assignment keeps.
        distinct, last = np.unique(slots[::-1], return_index=True)
        result[distinct] = updates[::-1][last]
    else:
        UFUNCS[method].at(result, slots, updates)
    return result.reshape(x.shape)


def to_mlx(value):
    if isinstance(value, tuple):
        return tuple(map(to_mlx, value))
    return mx.array(value) if isinstance(value, np.ndarray) else value


def to_numpy(value):
    if isinstance(value, tuple):
        return tuple(map(to_numpy, value))
    return np.array(value) if isinstance(value, mx.array) else value


def assert_same(actual, wanted):
    # NumPy would swallow an error, such as a shader that does not compile.
    mx.eval(actual)
    np.testing.assert_array_equal(np.array(actual), wanted, strict=True)


def check(method, x, index, updates, **options):
    """Compare a scatter with NumPy. The arrays may be NumPy's or MLX's."""
    x, index, updates = to_mlx((x, index, updates))
    before = to_numpy((x, index, updates))
    result = getattr(s64.at(x)[index], method)(updates, **options)
    assert_same(result, expected(method, *before, options.get("mode", "drop")))
    assert_same(x, before[0])


def full_range(rng, shape, dtype):
    return np.asarray(rng.integers(0, 2**64, shape, np.uint64)).view(dtype)


def values_for(method, rng, shape, dtype, per_slot=1):
    """Full-range values that keep a slot's result from settling on a constant."""
    bits = full_range(rng, shape, "uint64")
    rare = rng.random(shape) < min(0.25, 4 / per_slot)
    if method == "multiply":
        bits = np.where(rare, bits, bits | 1)
    elif method in ("maximum", "minimum"):
        highs = np.array([0, 1, 2**31 - 1, 2**31, 2**32 - 1], np.uint64) << 32
        tied = rng.choice(highs, shape) | bits >> 32
        bits = np.where(rng.random(shape) < 0.75, tied, bits)
    elif method in ("bitwise_and", "bitwise_or") and per_slot > 2:
        one_bit = np.uint64(1) << bits % 64
        bits = np.where(rng.random(shape) < 32 / per_slot, one_bit, 0)
        bits = ~bits if method == "bitwise_and" else bits
    return np.asarray(bits).view(dtype)


def check_random(method, rng, shape, index, dtype="int64", **options):
    """Compare with NumPy on a random operand and random updates."""
    slots = selected_slots(shape, to_numpy(index), "clip")
    per_slot = max(1, slots.size / max(1, np.unique(slots).size))
    x = values_for(method, rng, shape, dtype, per_slot)
    updates = values_for(method, rng, slots.shape, dtype, per_slot)
    check(method, x, index, updates, **options)
