"""True sums of floats, and the bounds of docs/reference/dtypes.md to compare with."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

from reference import selected_slots, to_numpy


def rounded(exact, dtype):
    """The nearest float to a Fraction, with ties to even."""
    info = ml_dtypes.finfo(dtype)
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = round(size / unit) * unit
    size = math.inf if size > Fraction(float(info.max)) else float(size)
    return -size if exact < 0 else size


def correctly_rounded_sum(terms, dtype):
    """What IEEE 754 would give if it rounded only once."""
    terms = [float(term) for term in terms]
    if not all(map(math.isfinite, terms)):
        return sum(term for term in terms if not math.isfinite(term))
    if not any(terms):
        return sum(terms, -0.0)
    return rounded(sum(map(Fraction, terms)), dtype)


def fixed_point_sum(terms, dtype):
    """Keeps as many places of each finite term as docs/reference/dtypes.md says."""
    places = 127 if dtype == np.float64 else 63
    terms = [float(term) for term in terms]
    unit = Fraction(2) ** (math.frexp(max(map(abs, terms)))[1] - places)
    return rounded(sum(int(Fraction(term) / unit) for term in terms) * unit, dtype)


def kept_updates(x, index, updates, mode="drop", where=True):
    """The flat slot and the value of each update that is not dropped."""
    slots = np.where(where, selected_slots(x.shape, index, mode), -1)
    return slots[slots >= 0], np.broadcast_to(updates, slots.shape)[slots >= 0]


def terms_by_slot(x, index, updates, **options):
    """For each slot that is updated, its own value and then its updates."""
    terms, flat = {}, x.ravel()
    for slot, update in zip(*kept_updates(x, index, updates, **options), strict=True):
        terms.setdefault(slot, [flat[slot]]).append(update)
    return terms


def correctly_rounded(x, index, updates, **options):
    result = x.flatten()
    for slot, terms in terms_by_slot(x, index, updates, **options).items():
        result[slot] = correctly_rounded_sum(terms, x.dtype)
    return result.reshape(x.shape)


def assert_accurate(found, x, index, updates, bound, **options):
    """Checks a sum of floats of 32 bits or less, or of complex64.

    Its error may be `bound` times the sum of the terms' magnitudes, plus one rounding.
    float64 stands in for exact arithmetic. Its own error is far below any such bound.
    """
    found = to_numpy(found)
    assert (found.dtype, found.shape) == (x.dtype, x.shape)
    slots, updates = kept_updates(x, index, updates, **options)
    info = ml_dtypes.finfo(x.dtype)
    for part in (np.real, np.imag) if x.dtype == np.complex64 else (np.asarray,):
        own, terms, sums = (part(a).astype(float).ravel() for a in (x, updates, found))
        true = own + np.bincount(slots, terms, x.size)
        slack = bound * (abs(own) + np.bincount(slots, abs(terms), x.size))
        size = np.maximum(abs(true) + slack, float(info.smallest_normal))
        half_unit = 2.0 ** (np.floor(np.log2(size)) - info.nmant - 1)
        is_close = abs(sums - true) <= slack + half_unit
        assert np.flatnonzero(~is_close)[:9].tolist() == []
