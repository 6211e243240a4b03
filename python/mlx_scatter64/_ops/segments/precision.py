"""The dtypes of a softmax or a variance, which MLX's own float ops help to compute."""

import mlx.core as mx

from ..._core.dtypes import is_inexact, unsigned_like
from ..._core.float64 import reject_float64_on_gpu
from ..._ext import Reduction
from .grouping import Grouping


def working_dtype(data: mx.array, grouping: Grouping) -> mx.Dtype:
    """Also checks that the op can run on this data."""
    op = grouping.options.op
    if data.dtype == mx.complex64:
        raise TypeError(
            f"[{op}] The array is complex64, and this op takes real numbers. Pass its "
            "real part, or its magnitude."
        )
    reject_float64_on_gpu(data.dtype, grouping.options)
    return mx.float64 if data.dtype == mx.float64 else mx.float32


def recentered(integers: mx.array, grouping: Grouping) -> tuple[mx.array, mx.array]:
    """Each value minus its segment's maximum, and those maxima, both as float32.

    A cast of the values themselves would round away their differences.
    """
    stream = grouping.options.stream
    integers = mx.stop_gradient(integers, stream=stream)
    maxima = grouping.reduce(Reduction.MAXIMUM, integers)
    # A gap may wrap, but is exact as unsigned.
    gaps = mx.subtract(grouping.spread(maxima, 0), integers, stream=stream)
    gaps = gaps.view(unsigned_like(integers.dtype), stream=stream)
    gaps, maxima = (a.astype(mx.float32, stream=stream) for a in (gaps, maxima))
    return mx.subtract(0, gaps, stream=stream), maxima


def result_dtype(data: mx.array) -> mx.Dtype:
    """As in `mx.softmax` and `mx.var`."""
    return data.dtype if is_inexact(data.dtype) else mx.float32
