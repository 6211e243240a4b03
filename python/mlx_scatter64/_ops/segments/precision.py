"""The dtypes of a softmax or a variance, which MLX's own float ops help to compute."""

import math

import mlx.core as mx

from ..._core import compat
from ..._core.dtypes import is_inexact
from ..._core.float64 import reject_float64_on_gpu
from ..._core.memory import check_memory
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
    dtype = mx.float64 if data.dtype == mx.float64 else mx.float32
    # The temporary arrays that can be alive at once, in the two shapes that they have.
    elements = 6 * data.size + 9 * math.prod(grouping.shape)
    elements *= compat.MEMORY_FACTOR
    purpose = f"Data of shape {data.shape} in {grouping.segment_count} segments"
    check_memory(op, purpose, elements * max(dtype.size, data.itemsize))
    return dtype


def result_dtype(data: mx.array) -> mx.Dtype:
    """As in `mx.softmax` and `mx.var`."""
    return data.dtype if is_inexact(data.dtype) else mx.float32
