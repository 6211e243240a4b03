"""Ranges of 64-bit integers, whose bounds MLX and keras-mlx read as floats."""

from typing import Any

import mlx.core as mx

from ...._core.convert import is_integer
from ..backend import NUMPY, RANDOM, WIDE, Stock, mlx_dtype, tensor
from .rounding import refuse_rounding

_result_dtype = NUMPY.helper("_result_dtype")


def _is_whole(bound: Any) -> bool:
    return isinstance(bound, int) or is_integer(tensor(bound).dtype)


@NUMPY.mends("arange")
def _arange(
    stock: Stock, start: Any, stop: Any = None, step: Any = None, dtype: Any = None
) -> Any:
    given = [bound for bound in (start, stop, step) if bound is not None]
    target = mlx_dtype(_result_dtype(*given) if dtype is None else dtype)
    if target not in WIDE or not all(map(_is_whole, given)):
        return stock(start, stop, step, dtype)
    first, end = (0, start) if stop is None else (start, stop)
    first, end, stride = (
        bound.item() if hasattr(bound, "item") else int(bound)
        for bound in (first, end, 1 if step is None else step)
    )
    if stride == 0:
        return stock(0, 0, 0, dtype)
    count = max(-((first - end) // stride), 0)
    if count:
        # Raises for a last value that does not fit.
        tensor(first + (count - 1) * stride, target)
    steps = mx.arange(float(count), dtype=target)
    wrapped_stride = tensor(stride % 2**64, mx.uint64).astype(target)
    return tensor(first, target) + steps * wrapped_stride


@NUMPY.mends("linspace")
def _linspace(
    stock: Stock,
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if mlx_dtype(dtype) not in WIDE or not (_is_whole(start) and _is_whole(stop)):
        points, step = stock(start, stop, num, endpoint, True, dtype, axis)
        refuse_rounding("linspace", points)
        return (points, step) if retstep else points
    start, stop = tensor(start, dtype), tensor(stop, dtype)
    _, step = stock(start, stop, num, endpoint, True, dtype, axis)
    parts = max(int(num) - bool(endpoint), 1)
    after = mx.arange(int(num), dtype=start.dtype).reshape(-1, *[1] * step.ndim)
    before = parts - after
    # floor((start * before + stop * after) / parts), with no product past 64 bits.
    whole = start // parts * before + stop // parts * after
    points = whole + (start % parts * before + stop % parts * after) // parts
    points = mx.moveaxis(points, 0, axis)
    return (points, step) if retstep else points


@RANDOM.mends("randint")
def _randint(
    stock: Stock,
    shape: Any,
    minval: Any,
    maxval: Any,
    dtype: Any = "int32",
    seed: Any = None,
) -> Any:
    if mlx_dtype(dtype) not in WIDE:
        return stock(shape, minval, maxval, dtype, seed)
    # keras-mlx compares the bounds as int64, so shift a uint64 range down to that.
    shift = tensor(2**63 if mlx_dtype(dtype) == mx.uint64 else 0, dtype)
    low, high = tensor(minval, dtype) - shift, tensor(maxval, dtype) - shift
    return stock(shape, low, high, dtype, seed) + shift
