"""The shaders' software floating point, against this machine's hardware."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from reference import (
    ARITHMETIC,
    INEXACT,
    UFUNCS,
    assert_same_bits,
    bits_of,
    call,
    full_range,
    to_mlx,
)

BATCH = 250_000


def hard_pairs(rng, count, dtype, method):
    """Weighted toward ties, subnormals, cancellation and overflow."""
    info = ml_dtypes.finfo(dtype)
    width, top = info.nmant, 2**info.nexp - 1
    bias = top // 2

    def either(*choices):
        return np.choose(rng.integers(0, len(choices), count), choices)

    def near(center, reach):
        return center + rng.integers(-reach, reach + 1, count)

    def fractions():
        """Nearly all zeros, or nearly all ones, gives exact results and ties."""
        bits = full_range(rng, count, "int64") % 2**width
        low, other = (1 << rng.integers(0, width + 1, count) for _ in range(2))
        short = bits & -low
        sparse = either(short, short | low, low | other, -low, low - 1, 0)
        return either(bits, sparse, sparse) % 2**width

    def floats(exponent, fraction):
        sign = rng.integers(0, 2, count) << info.bits - 1
        bits = sign | exponent.clip(0, top) << width | fraction
        values = bits.astype(f"uint{info.bits}").view(dtype)
        special = rng.choice([0, -0.0, np.inf, -np.inf], count).astype(dtype)
        return np.where(rng.random(count) < 0.05, special, values)

    anywhere = rng.integers(0, top, count)
    first = either(anywhere, anywhere, near(bias, 9), near(0, 2), near(top - 2, 2))
    edge = either(near(-width // 2, width // 2 + 3), near(top - 1, 1), near(bias, 2))
    aimed = {"multiply": edge - first + bias, "divide": first - edge + bias}.get(
        method, either(near(first, 1), near(first, width + 3), near(first - width, 2))
    )
    second = either(aimed, aimed, aimed, rng.permutation(first))
    fraction = fractions()
    alike = near(fraction, 3) % 2**width
    return floats(first, fraction), floats(
        second, either(fractions(), fractions(), alike)
    )


def hardware(method, a, b):
    with np.errstate(all="ignore"):
        return UFUNCS[method](a, b)


@pytest.mark.parametrize("method", ARITHMETIC)
@pytest.mark.parametrize("dtype", INEXACT[:-1])
def test_each_operation_matches_the_hardware(request, gpu, dtype, method):
    rng = np.random.default_rng(ARITHMETIC.index(method))
    for _ in range(0, request.config.getoption("--float-pairs"), BATCH):
        a, b = hard_pairs(rng, BATCH, dtype, method)
        found = call(method, to_mlx(a), ..., b, deterministic=True, stream=gpu)
        assert_same_bits(found, hardware(method, a, b))


@pytest.mark.cpu_only
@pytest.mark.parametrize("method", ARITHMETIC)
def test_the_pairs_reach_the_hard_cases(method):
    a, b = hard_pairs(np.random.default_rng(0), 20_000, "float64", method)
    result = hardware(method, a, b)
    ordinary = np.isfinite(a) & np.isfinite(b) & (b != 0)
    with np.errstate(all="ignore"):
        size = abs(result)
        counts = {
            "overflow": (ordinary & np.isinf(result)).sum(),
            "subnormal": ((size > 0) & (size < 2.0**-1022)).sum(),
            "invalid": (np.isnan(result) & ~np.isnan(a) & ~np.isnan(b)).sum(),
            "minus zero": (bits_of(result) == 2**63).sum(),
            "much smaller": (size < abs(a) * 2.0**-30).sum(),
        }
    finite = ordinary & (size < 1e308)
    counts["tie"] = sum(
        2 * abs(UFUNCS[method](Fraction(x), Fraction(y)) - Fraction(z))
        == np.spacing(abs(z))
        for x, y, z in zip(a[finite], b[finite], result[finite], strict=True)
    )
    assert [name for name, count in counts.items() if count < 5] == []
