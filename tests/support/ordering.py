"""What `deterministic=True` gives, in NumPy. See docs/reference/determinism.md."""

import functools
from fractions import Fraction

import numpy as np

from exact_sums import fixed_point_sum, rounded
from reference import UFUNCS, complex_of, selected_slots

GROUP = 32


def step(method, a, b):
    """NumPy's arithmetic, without the fused multiply-adds of some of its builds."""
    with np.errstate(all="ignore"):
        if a.dtype != np.complex64 or method in ("add", "subtract"):
            return UFUNCS[method](a, b)
        p, q, r, s = a.real, a.imag, b.real, b.imag
        if method == "multiply":
            return complex_of(p * r - q * s, p * s + q * r)
        flat, steep = s / r, r / s
        by_flat, by_steep = 1 / (r + s * flat), 1 / (s + r * steep)
        return np.select(
            [b == 0, abs(r) >= abs(s)],
            [
                complex_of(p / abs(r), q / abs(s)),
                complex_of((p + q * flat) * by_flat, (q - p * flat) * by_flat),
            ],
            complex_of((p * steep + q) * by_steep, (q * steep - p) * by_steep),
        )


def one_slot(method, value, updates):
    """One slot's result. No partial product may overflow or be subnormal."""
    if method in ("add", "subtract"):
        terms = np.append(value, updates if method == "add" else -updates)
        if value.dtype != np.complex64:
            return fixed_point_sum(terms, value.dtype)
        return complex(*(fixed_point_sum(t, "f4") for t in (terms.real, terms.imag)))
    if value.itemsize == 2:
        wide = one_slot(method, np.float64(value), updates.astype(np.float64))
        return rounded(Fraction(wide), value.dtype)
    apply, join = (functools.partial(step, name) for name in (method, "multiply"))
    parts = list(updates)
    while parts:
        value = functools.reduce(apply, parts[:GROUP][parts[0] is None :], value)
        starts = range(GROUP, len(parts), GROUP)
        groups = [functools.reduce(join, parts[i : i + GROUP]) for i in starts]
        # The first group has gone into `value` already, and None keeps its place.
        parts = [None, *groups] if groups else []
    return value


def in_order(method, x, index, updates, mode="drop", where=True):
    slots = np.where(where, selected_slots(x.shape, index, mode), -1)
    updates = np.broadcast_to(updates, slots.shape)
    result = x.flatten()
    for slot in np.unique(slots[slots >= 0]):
        result[slot] = one_slot(method, result[slot], updates[slots == slot])
    return result.reshape(x.shape)


def rounding_values(method, rng, shape, dtype):
    """Values whose rounded result depends on their order, and stays in range."""
    if method in ("add", "subtract"):
        parts = rng.normal(size=(2, *shape)) * 2.0 ** rng.integers(-5, 3, shape)
        values = parts[0] + 1j * parts[1]
    else:
        values = np.exp(rng.normal(0, 0.01, shape) + 1j * rng.uniform(0, 7, shape))
        if dtype != "complex64":
            values = abs(values) * np.sign(values.real)
    return np.asarray(values if dtype == "complex64" else values.real).astype(dtype)
