"""The public segment ops. Where JAX has one, it has JAX's name.

Each decorator supplies the public signature, and turns the ids into a `Grouping`.
"""

import mlx.core as mx

from ..._core.dtypes import holds_every_value, is_integer
from ..._core.float64 import cast
from ..._ext import Reduction
from .grouping import Grouping
from .signatures import (
    fused,
    fused_with_dtype,
    plain,
    segment_op,
    with_ddof,
    with_dtype,
)
from .softmax import log_softmax, logsumexp, softmax
from .sparse import skipping_empty
from .variance import variance


@segment_op(fused_with_dtype, widens=True)
def segment_sum(data: mx.array, grouping: Grouping, dtype: mx.Dtype) -> mx.array:
    """The sum of each segment, or 0 if it is empty."""
    return grouping.reduce(Reduction.ADD, data, dtype)


@segment_op(with_dtype, widens=True)
def segment_prod(data: mx.array, grouping: Grouping, dtype: mx.Dtype) -> mx.array:
    """The product of each segment, or 1 if it is empty."""
    return grouping.reduce(Reduction.MULTIPLY, data, dtype)


@segment_op(fused)
def segment_max(data: mx.array, grouping: Grouping) -> mx.array:
    """The maximum of each segment, or the dtype's least value if it is empty."""
    return grouping.reduce(Reduction.MAXIMUM, data)


@segment_op(fused)
def segment_min(data: mx.array, grouping: Grouping) -> mx.array:
    """The minimum of each segment, or the dtype's greatest value if it is empty."""
    return grouping.reduce(Reduction.MINIMUM, data)


@segment_op(fused_with_dtype)
def segment_mean(data: mx.array, grouping: Grouping, dtype: mx.Dtype) -> mx.array:
    """The mean of each segment, or 0 if it is empty. Integers round down."""
    options = grouping.options
    if data.dtype == mx.bool_ and is_integer(dtype):
        data = data.view(mx.uint8, stream=options.stream)
    # An integer mean is exact in the data's own dtype, so only the result is widened.
    own = data.dtype if holds_every_value(dtype, data.dtype) else dtype

    def reduce(grouping: Grouping) -> mx.array:
        return cast(grouping.mean(data, own), dtype, options)

    return skipping_empty(reduce, 0, grouping)


# These two only compare, so a list of floats need lose no digits.
@segment_op(plain, floats_as=mx.float64)
def segment_argmax(data: mx.array, grouping: Grouping) -> mx.array:
    """The first row with each segment's maximum, as int64, or -1 if it is empty."""
    return skipping_empty(lambda g: g.first_best(Reduction.MAXIMUM, data), -1, grouping)


@segment_op(plain, floats_as=mx.float64)
def segment_argmin(data: mx.array, grouping: Grouping) -> mx.array:
    """The first row with each segment's minimum, as int64, or -1 if it is empty."""
    return skipping_empty(lambda g: g.first_best(Reduction.MINIMUM, data), -1, grouping)


@segment_op(with_ddof)
def segment_var(data: mx.array, grouping: Grouping, ddof: int) -> mx.array:
    """The variance of each segment, or 0 if it is empty."""
    return variance(data, grouping, ddof, takes_root=False)


@segment_op(with_ddof)
def segment_std(data: mx.array, grouping: Grouping, ddof: int) -> mx.array:
    """The standard deviation of each segment, or 0 if it is empty."""
    return variance(data, grouping, ddof, takes_root=True)


@segment_op(plain)
def segment_logsumexp(data: mx.array, grouping: Grouping) -> mx.array:
    """`log(sum(exp(x)))` of each segment, or minus infinity if it is empty."""
    return logsumexp(data, grouping)


@segment_op(plain, is_per_row=True)
def segment_softmax(data: mx.array, grouping: Grouping) -> mx.array:
    """The softmax within each segment, in the data's shape. A dropped row gives 0."""
    return softmax(data, grouping)


@segment_op(plain, is_per_row=True)
def segment_log_softmax(data: mx.array, grouping: Grouping) -> mx.array:
    """The logarithm of `segment_softmax`, computed without underflow."""
    return log_softmax(data, grouping)
