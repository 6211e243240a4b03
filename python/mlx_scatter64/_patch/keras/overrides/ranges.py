"""Overrides for `arange`, `linspace` and `randint` with 64-bit integer results.

MLX and keras-mlx would read the bounds as floats, and so round them.
"""

from typing import Any

import mlx.core as mx

from ...._core.dtypes import is_integer
from ..backend import INT_DTYPES_64, NUMPY, RANDOM, to_mlx_dtype, to_tensor
from ..registry import Function
from .rounding import require_exact_in_float32

_result_dtype = NUMPY.function("_result_dtype")


def _is_integer_bound(bound: Any) -> bool:
    return isinstance(bound, int) or is_integer(to_tensor(bound).dtype)


@NUMPY.override("arange")
def _arange(
    original: Function,
    start: Any,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
) -> Any:
    given = [bound for bound in (start, stop, step) if bound is not None]
    target = to_mlx_dtype(_result_dtype(*given) if dtype is None else dtype)
    if target not in INT_DTYPES_64 or not all(map(_is_integer_bound, given)):
        return original(start, stop, step, dtype)
    first, end = (0, start) if stop is None else (start, stop)
    first, end, stride = (
        bound.item() if hasattr(bound, "item") else int(bound)
        for bound in (first, end, 1 if step is None else step)
    )
    if stride == 0:
        return original(0, 0, 0, dtype)
    count = max(-((first - end) // stride), 0)
    if count:
        # Raises for a last value that does not fit.
        to_tensor(first + (count - 1) * stride, target)
    steps = mx.arange(float(count), dtype=target)
    wrapped_stride = to_tensor(stride % 2**64, mx.uint64).astype(target)
    return to_tensor(first, target) + steps * wrapped_stride


@NUMPY.override("linspace")
def _linspace(
    original: Function,
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if to_mlx_dtype(dtype) not in INT_DTYPES_64 or not (
        _is_integer_bound(start) and _is_integer_bound(stop)
    ):
        points, step = original(start, stop, num, endpoint, True, dtype, axis)
        require_exact_in_float32("linspace", points)
        return (points, step) if retstep else points
    start, stop = to_tensor(start, dtype), to_tensor(stop, dtype)
    _, step = original(start, stop, num, endpoint, True, dtype, axis)
    parts = max(int(num) - bool(endpoint), 1)
    after = mx.arange(int(num), dtype=start.dtype).reshape(-1, *[1] * step.ndim)
    before = parts - after
    # This is floor((start * before + stop * after) / parts), split up so that no
    # product overflows.
    whole = start // parts * before + stop // parts * after
    points = whole + (start % parts * before + stop % parts * after) // parts
    points = mx.moveaxis(points, 0, axis)
    return (points, step) if retstep else points


@RANDOM.override("randint")
def _randint(
    original: Function,
    shape: Any,
    minval: Any,
    maxval: Any,
    dtype: Any = "int32",
    seed: Any = None,
) -> Any:
    if to_mlx_dtype(dtype) not in INT_DTYPES_64:
        return original(shape, minval, maxval, dtype, seed)
    # keras-mlx compares the bounds as int64, so shift a uint64 range down to that.
    shift = to_tensor(2**63 if to_mlx_dtype(dtype) == mx.uint64 else 0, dtype)
    low, high = to_tensor(minval, dtype) - shift, to_tensor(maxval, dtype) - shift
    return original(shape, low, high, dtype, seed) + shift
