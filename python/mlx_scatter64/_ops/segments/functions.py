"""The public segment ops. Where JAX has one, it has JAX's name."""

from functools import partial

import mlx.core as mx

from ..._core.convert import filled
from ..._core.dtypes import holds_every_value, is_integer
from ..._core.float64 import cast
from ..._ext import Reduction
from .arg_extremum import arg_extremum
from .grouping import Grouping
from .signatures import define, define_with_ddof, define_with_dtype
from .softmax import log_softmax, logsumexp, softmax
from .sparse import skipping_empty
from .variance import variance


def _reduce(
    reduction: Reduction,
    data: mx.array,
    grouping: Grouping,
    dtype: mx.Dtype | None = None,
) -> mx.array:
    return grouping.reduce(reduction, data, dtype)


def _mean(data: mx.array, grouping: Grouping, dtype: mx.Dtype) -> mx.array:
    options = grouping.options
    if data.dtype == mx.bool_ and is_integer(dtype):
        data = data.view(mx.uint8, stream=options.stream)
    # An integer mean is exact in the data's own dtype, so only the result is widened.
    own = data.dtype if holds_every_value(dtype, data.dtype) else dtype

    def reduce(grouping: Grouping) -> mx.array:
        zeros = filled(grouping.shape, 0, own, options)
        return cast(grouping.mean(data, zeros), dtype, options)

    return skipping_empty(reduce, 0, grouping)


def _arg(reduction: Reduction, data: mx.array, grouping: Grouping) -> mx.array:
    return skipping_empty(partial(arg_extremum, reduction, data), -1, grouping)


segment_sum = define_with_dtype(
    "segment_sum",
    partial(_reduce, Reduction.ADD),
    "The sum of each segment, or 0 if it is empty.",
    widens=True,
)
segment_prod = define_with_dtype(
    "segment_prod",
    partial(_reduce, Reduction.MULTIPLY),
    "The product of each segment, or 1 if it is empty.",
    widens=True,
)
segment_max = define(
    "segment_max",
    partial(_reduce, Reduction.MAXIMUM),
    "The maximum of each segment, or the dtype's least value if it is empty.",
)
segment_min = define(
    "segment_min",
    partial(_reduce, Reduction.MINIMUM),
    "The minimum of each segment, or the dtype's greatest value if it is empty.",
)
segment_mean = define_with_dtype(
    "segment_mean",
    _mean,
    "The mean of each segment, or 0 if it is empty. Integers round down.",
)
segment_argmax = define(
    "segment_argmax",
    partial(_arg, Reduction.MAXIMUM),
    "The first row with each segment's maximum, as int64, or -1 if it is empty.",
    floats_as=mx.float64,
)
segment_argmin = define(
    "segment_argmin",
    partial(_arg, Reduction.MINIMUM),
    "The first row with each segment's minimum, as int64, or -1 if it is empty.",
    floats_as=mx.float64,
)
segment_var = define_with_ddof(
    "segment_var",
    partial(variance, takes_root=False),
    "The variance of each segment, or 0 if it is empty.",
)
segment_std = define_with_ddof(
    "segment_std",
    partial(variance, takes_root=True),
    "The standard deviation of each segment, or 0 if it is empty.",
)
segment_logsumexp = define(
    "segment_logsumexp",
    logsumexp,
    "`log(sum(exp(x)))` of each segment, or minus infinity if it is empty.",
)
segment_softmax = define(
    "segment_softmax",
    softmax,
    "The softmax within each segment, in the data's shape. A dropped row gives 0.",
    is_per_row=True,
)
segment_log_softmax = define(
    "segment_log_softmax",
    log_softmax,
    "The logarithm of `segment_softmax`, computed without underflow.",
    is_per_row=True,
)
