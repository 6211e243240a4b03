"""What differs between the releases of MLX that we support, in Python.

The rest of the package uses these in place of MLX's functions of the same names.
mlx_scatter64/core/compat.h has the differences in C++.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, cast

import mlx.core as mx

from .. import _ext
from .abi import MLX_VERSION
from .dtypes import is_numpy
from .releases import numbers
from .types import StreamOrDevice

_VERSION = numbers(MLX_VERSION)


def unstack(a: mx.array, axis: int, stream: StreamOrDevice) -> Sequence[mx.array]:
    if _VERSION >= (0, 32, 0):
        return mx.unstack(a, axis=axis, stream=stream)
    count = a.shape[axis]
    parts = mx.split(a, count, axis, stream=stream) if count else ()
    return [mx.squeeze(part, axis, stream=stream) for part in parts]


def result_type(*arrays: mx.array) -> mx.Dtype:
    if _VERSION >= (0, 32, 0):
        return mx.result_type(*arrays)
    # The sum is never evaluated. Only the CPU accepts every dtype.
    zeros = (mx.array(0, dtype) for dtype in {a.dtype: None for a in arrays})
    return functools.reduce(functools.partial(mx.add, stream=mx.cpu), zeros).dtype


def searchsorted(totals: mx.array, values: mx.array) -> mx.array:
    """For each value, the first place where `totals` reaches it. There must be one."""
    if _VERSION >= (0, 32, 1):
        return mx.searchsorted(totals, values)
    places = mx.zeros(values.shape, mx.uint32)
    for bit in reversed(range(totals.size.bit_length())):
        further = mx.minimum(places + (1 << bit), totals.size)
        places = mx.where(totals[further - 1] < values, further, places)
    return places


def where(
    condition: mx.array,
    x: mx.array | float,
    y: mx.array | float,
    stream: StreamOrDevice,
) -> mx.array:
    """One of `x` and `y` may be a number that the dtype of the other holds.

    Before 0.32.0, the jvp of MLX's own can crash the process.
    """
    dtype = next(a.dtype for a in (x, y) if isinstance(a, mx.array))
    x, y = (a if isinstance(a, mx.array) else scalar(a, dtype, stream) for a in (x, y))
    return _ext.where(condition, x, y, _ext.checked_stream("where", stream))


def power(base: mx.array, exponent: mx.array, stream: StreamOrDevice) -> mx.array:
    """For floats.

    Before 0.32.5, the complex gradient of MLX's own is wrong. Before 0.32.0, so is any
    jvp in which both inputs have a tangent.
    """
    function = functools.partial(mx.power, stream=stream)
    if base.dtype == mx.complex64 and _VERSION < (0, 32, 5):
        return _without_derivatives(base, exponent, stream)
    if _VERSION >= (0, 32, 0):
        return function(base, exponent)

    def finite_or(other: float, a: mx.array, tested: mx.array) -> mx.array:
        return where(mx.isfinite(tested, stream=stream), a, other, stream)

    # The exponent's derivatives come from a second factor, whose value is 1.
    fixed = mx.stop_gradient(exponent, stream=stream)
    change = finite_or(0, mx.subtract(exponent, fixed, stream=stream), fixed)
    log = mx.log(finite_or(1, base, mx.log(base, stream=stream)), stream=stream)
    one = mx.exp(mx.multiply(change, log, stream=stream), stream=stream)
    return mx.multiply(function(base, fixed), one, stream=stream)


def _without_derivatives(
    base: mx.array, exponent: mx.array, stream: StreamOrDevice
) -> mx.array:
    def batched(
        arrays: tuple[mx.array, ...], axes: tuple[int | None, ...]
    ) -> tuple[mx.array, int]:
        a, b = (
            mx.expand_dims(array, 0, stream=stream)
            if axis is None
            else mx.moveaxis(array, axis, 0, stream=stream)
            for array, axis in zip(arrays, axes, strict=True)
        )
        return _without_derivatives(a, b, stream), 0

    custom = mx.custom_function(functools.partial(mx.power, stream=stream))
    custom.vmap(batched)
    custom.vjp(_reject_complex_power)
    custom.jvp(_reject_complex_power)
    return cast(mx.array, custom(*mx.broadcast_arrays(base, exponent, stream=stream)))


def _reject_complex_power(*_: object) -> NoReturn:
    raise ValueError(
        "[at.power] A second derivative in complex64 needs MLX 0.32.5 or later, and "
        f"MLX {MLX_VERSION} is installed. Upgrade MLX."
    )


def scalar(value: float, dtype: mx.Dtype, stream: StreamOrDevice) -> mx.array:
    """A constant that keeps its exact value, even under mx.compile.

    Use it for every float constant except a small whole number, which is always safe.
    Before 0.32.1, an op also rounds a Python float to float32, even beside float64.
    """
    return _ext.guarded(mx.array(value, dtype), stream)


def scan(
    function: Callable[..., mx.array], a: mx.array, stream: StreamOrDevice
) -> mx.array:
    """Applies `mx.cumsum` or the like along the last axis.

    Before 0.32.2, the CPU crashes on a broadcast axis of length 1.
    """
    return a if a.shape[-1] == 1 else function(a, -1, stream=stream)


def array(source: Any, dtype: mx.Dtype, stream: StreamOrDevice) -> mx.array:
    """Copies another library's array. The result may still need a cast to `dtype`.

    Before 0.31.2, MLX's own rejects a NumPy array of bfloat16.
    """
    is_bfloat16 = is_numpy(source, "ndarray") and source.dtype.name == "bfloat16"
    if _VERSION >= (0, 31, 2) or not is_bfloat16:
        return mx.array(source, dtype)
    return mx.array(source.view("uint16")).view(mx.bfloat16, stream=stream)
