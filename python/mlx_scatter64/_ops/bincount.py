"""NumPy's `bincount`, in 64 bits."""

import mlx.core as mx

from .._core.arguments import as_array, as_integers, as_terms, checked_size
from .._core.convert import filled
from .._core.dtypes import is_inexact
from .._core.memory import within_memory
from .._core.options import checked_options
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch.calls import scatter
from .._ext import Reduction
from .bins import ids_to_index, size_to_hold


def bincount(
    x: Values,
    weights: Values | None = None,
    minlength: int = 0,
    length: int | None = None,
    *,
    dtype: mx.Dtype | None = None,
    mode: Mode = "drop",
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """How often each of 0, 1, 2 and so on is in `x`, as int64.

    Args:
        x: A vector of integers or bools. With no `length` it is evaluated, and a
            negative value is an error.
        weights: What to add for each item, in place of 1. Integers and bools are
            summed in 64 bits, and floats in their own dtype.
        minlength: The fewest bins, if there is no `length`.
        length: The number of bins. The call is then lazy, and a value outside them,
            a negative one included, follows `mode`.
        dtype: The dtype of the result, to which the weights are cast first.

    See `at` for the other arguments.

    Example:
        >>> bincount([0, 2, 2], [1, 2**53, 1]).tolist()
        [1, 0, 9007199254740993]
    """
    op = "bincount"
    options = checked_options(
        op, stream=stream, mode=mode, deterministic=deterministic, has_fixed_shapes=True
    )
    bins = given_bins = as_array("x", x, options)
    if bins.dtype == mx.bool_:
        bins = bins.astype(mx.int32, stream=stream)
    bins = as_integers("x", bins, options)
    if bins.ndim != 1:
        raise ValueError(f"[{op}] x has shape {bins.shape}. Flatten it to a vector.")

    def check_shape(values: mx.array) -> None:
        if weights is not None and values.shape != bins.shape:
            raise ValueError(
                f"[{op}] weights of shape {values.shape} do not match x. Give them "
                f"shape {bins.shape}."
            )

    given = 1 if weights is None else weights
    values, result_dtype = as_terms("weights", given, dtype, options, check_shape)
    if dtype is None and not is_inexact(result_dtype) and result_dtype.size < 8:
        result_dtype = mx.int64
    size = checked_size(op, "minlength", minlength)
    if length is None:
        size = max(size, size_to_hold(bins, "length", options, allows_negatives=False))
    else:
        size = checked_size(op, "length", length)

    index = ids_to_index(bins, size, options)
    zeros = filled((size,), 0, result_dtype, options)
    totals = scatter(Reduction.ADD, zeros, index, values, options.without_raise())
    return within_memory(op, [totals], given_bins, values)[0]
