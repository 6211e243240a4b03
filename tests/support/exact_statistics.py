"""Statistics of one segment, and their gradients, to many more digits than a float has.

Each function takes Decimals, and a weight for each element of its result. It returns
the result, and the gradient of the weighted sum of that.
"""

import decimal
import functools
import math
from decimal import Decimal

import ml_dtypes
import numpy as np

from reference import to_numpy

CONTEXT = decimal.Context(80, Emin=-(10**9), Emax=10**9, traps=[])


def exactly(function):
    @functools.wraps(function)
    def wrapper(*arrays):
        with decimal.localcontext(CONTEXT):
            return function(*([Decimal(v) for v in as_numbers(a)] for a in arrays))

    return wrapper


def as_numbers(array):
    return (array if array.dtype.kind in "iu" else array.astype(float)).tolist()


@exactly
def mean(x, weights):
    return [sum(x) / len(x)], [weights[0] / len(x)] * len(x)


def _deviations(x):
    center = sum(x) / len(x)
    deviations = [(v - x[0]) - (center - x[0]) * (len(set(x)) > 1) for v in x]
    return deviations, sum(d * d for d in deviations) / len(x)


@exactly
def var(x, weights):
    deviations, variance = _deviations(x)
    return [variance], [2 * weights[0] * d / len(x) for d in deviations]


@exactly
def std(x, weights):
    deviations, variance = _deviations(x)
    root = variance.sqrt()
    return [root], [root and weights[0] * d / len(x) / root for d in deviations]


def _softmax(x):
    top = x.index(max(x))
    terms = [(v - x[top]).exp() for v in x]
    rest = sum(terms[:top] + terms[top + 1 :], Decimal(0))
    log_total = rest if rest < Decimal("1e-40") else (1 + rest).ln()
    return [t / (1 + rest) for t in terms], log_total


@exactly
def softmax(x, weights):
    shares, _ = _softmax(x)
    pairs = list(zip(shares, weights, strict=True))
    return shares, [p * sum(q * (w - v) for q, v in pairs) for p, w in pairs]


@exactly
def log_softmax(x, weights):
    shares, log_total = _softmax(x)
    pairs = list(zip(shares, weights, strict=True))
    gradient = [
        sum(w * q - v * p for m, (q, v) in enumerate(pairs) if m != n)
        for n, (p, w) in enumerate(pairs)
    ]
    return [v - max(x) - log_total for v in x], gradient


@exactly
def logsumexp(x, weights):
    shares, log_total = _softmax(x)
    return [max(x) + log_total], [weights[0] * p for p in shares]


@exactly
def power(x, weights):
    """The first element, raised to the product of the rest."""
    base, *factors = x
    exponent = math.prod(factors)
    result = (exponent * base.ln()).exp()
    by_factors = [result * base.ln() * exponent / factor for factor in factors]
    return [result], [weights[0] * g for g in (result * exponent / base, *by_factors)]


def assert_close(found, wanted, roundings=0, scale=0):
    """Allows for rounding once to the dtype, after some roundings of the working dtype.

    Those are relative to each value, or to `scale` if that is greater. A value that
    does not fit the dtype is not checked.
    """
    found = to_numpy(found).ravel()
    info = ml_dtypes.finfo(found.dtype)
    working = np.finfo(np.float64 if found.itemsize == 8 else np.float32)
    wanted = np.array([float(value) for value in wanted])
    fits = abs(wanted) < 0.99 * float(info.max)
    found, wanted = found[fits].astype(float), wanted[fits]
    slack = float(info.eps) / 2 * abs(wanted) + float(info.smallest_subnormal)
    slack += roundings * float(working.eps) * np.maximum(abs(wanted), scale)
    # A GPU may flush subnormals.
    slack += float(working.smallest_normal)
    assert np.all(abs(found - wanted) <= slack), (found, wanted)
