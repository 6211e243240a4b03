"""What MLX's own kernels cannot take: unaligned views, and some float constants.

The simulator fails a test in which one of those kernels is given an unaligned view.
"""

import math

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from public_calls import (
    DTYPES,
    arguments,
    supported_calls,
    with_derivatives,
)
from reference import assert_same, to_numpy
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")

unaligned = VIEWS["unaligned"]


def evaluated(a):
    mx.eval(a)
    return a


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_function_takes_unaligned_views(dtype):
    """From one dtype to the next, the views are evaluated or are lazy."""
    state = evaluated if DTYPES.index(dtype) % 2 else lambda a: a
    for name, call in supported_calls(dtype).items():
        views = (state(unaligned(a)) for a in arguments(dtype))
        results = [with_derivatives(call, *a) for a in (views, arguments(dtype))]
        for ours, wanted in zip(*results, strict=True):
            np.testing.assert_array_equal(to_numpy(ours), to_numpy(wanted), name)


def through_a_custom_function(a):
    return mx.custom_function(lambda first, second: (first, second))(mx.ones(1), a)[1]


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[::-1],
        lambda a: mx.broadcast_to(a[1:2], a.shape),
        lambda a: mx.split(mx.stop_gradient(a).reshape(2, 2).T, 2)[1],
        lambda a: mx.contiguous(a.view(mx.uint64)),
        through_a_custom_function,
    ],
)
def test_a_view_of_an_unaligned_view(view):
    values = mx.array([1, 2**40, 3, 4], mx.int64)
    x = view(unaligned(values))
    assert_same(s64.at(x)[...].add(x), 2 * to_numpy(view(values)))


@pytest.mark.parametrize("shapeless", [False, True])
def test_a_function_that_was_compiled_for_an_aligned_array(shapeless):
    add = mx.compile(lambda x, u: s64.at(x)[...].add(u), shapeless=shapeless)
    x, u = mx.array([1, 2**40], mx.int64), mx.array([5.0, 6.0])
    for arrays in [(x, u), (unaligned(x), unaligned(u))]:
        assert add(*arrays).tolist() == [6, 2**40 + 6]


@pytest.mark.quick
def test_constants_keep_their_bits_under_compile():
    constants = [math.pi, -0.0, mx.array(-0.0), math.nan, -math.inf, [2.0**-16]]

    def filled(x):
        return [s64.at(x)[x > 0].set(constant) for constant in constants]

    x = mx.array([1.0, 0.0])
    for found, constant in zip(mx.compile(filled)(x), constants, strict=True):
        wanted = np.float32([np.array(constant).item(), 0])
        assert to_numpy(found).tobytes() == wanted.tobytes()


def survives_as_text(constant):
    """Whether the oldest MLX that we support writes it into a kernel correctly."""
    value = to_numpy(constant).reshape(())
    digits = 16 if constant.dtype == mx.float64 else 7
    parts = [value.real, value.imag] if constant.dtype == mx.complex64 else [value]
    return all(
        np.isfinite(part)
        and (text := f"{float(part):.{digits}g}") != "-0"
        and part.dtype.type(float(text)) == part
        for part in parts
    )


@pytest.mark.simulator
@pytest.mark.parametrize("dtype", DTYPES)
def test_no_function_gives_mlx_a_constant_that_compile_would_change(dtype):
    """Only Metal rejects an infinity, so this looks at the graphs themselves."""
    from metalsim._host import mlx_nodes

    faults = set()

    def trace(*arrays):
        for name, call in calls.items():
            for primitive, _, leaves in mlx_nodes(with_derivatives(call, *arrays)):
                for leaf in leaves:
                    is_float = mx.issubdtype(leaf.dtype, mx.inexact)
                    if is_float and leaf.size == 1 and not survives_as_text(leaf):
                        faults.add(f"{name}: {primitive} of {leaf.item()}")
        return arrays[0]

    calls = supported_calls(dtype)
    mx.vjp(lambda _: trace(*arguments(dtype)), [mx.ones(1)], [arguments(dtype)[0]])
    assert not faults
