"""NumPy's `repeat`, with a fixed size as an option."""

import mlx.core as mx

from .. import _ext
from .._core.arguments import as_array, checked_axis, checked_int, checked_size
from .._core.convert import Converter
from .._core.dtypes import is_integer, is_numpy
from .._core.evaluate import evaluate
from .._core.float64 import reshape
from .._core.memory import within_memory
from .._core.messages import describe
from .._core.options import Options, checked_options
from .._core.shapes import MAX_LENGTH
from .._core.types import StreamOrDevice, Values
from .._indexing.bounds import as_unsigned


def repeat(
    x: Values,
    counts: Values,
    size: int | None = None,
    axis: int | None = 0,
    fill_value: Values = 0,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Repeats each row of `x` as often as its count says.

    Args:
        x: An array of any dtype. Its rows are its slices along `axis`.
        counts: An integer for each row, or one for all of them.
        size: The number of rows in the result. The call is then lazy, the result is cut
            short or padded, and a negative count is 0. By default the counts are
            evaluated, and a negative one is an error.
        axis: The axis to repeat along. With None, `x` is flattened first.
        fill_value: The scalar to pad with.
        stream: The stream or device to run on.

    Example:
        >>> repeat([7, 8, 9], [2, 0, 1]).tolist()
        [7, 7, 9]
        >>> repeat([7, 8, 9], [2, 0, 1], size=4, fill_value=-1).tolist()
        [7, 7, 9, -1]
    """
    op = "repeat"
    options = checked_options(op, stream=stream, has_fixed_shapes=True)
    stream = _ext.checked_stream(op, stream)
    array = as_array("x", x, options)
    if axis is None or array.ndim == 0:
        length = checked_size(op, "the length of x", array.size)
        array = reshape(array, (length,), options)
    axis = checked_axis(op, 0 if axis is None else axis, array.shape)
    fill = _as_fill(fill_value, array.dtype, options)
    lengths = _as_counts(counts, array.shape[axis], options)
    if size is not None:
        size = checked_size(op, "size", size)
        offsets = _ext.offsets_of_counts(lengths, stream)
    elif isinstance(counts, int) or is_numpy(counts, "integer"):
        offsets, size = _equal_runs(
            checked_int(op, "counts", counts), len(lengths), stream
        )
    else:
        offsets, size = _evaluated_runs(lengths, stream)
    result = _ext.repeat(array, offsets, fill, axis, size, stream)
    return within_memory(op, [result], x, counts, fill_value)[0]


def _as_fill(fill_value: object, dtype: mx.Dtype, options: Options) -> mx.array:
    fill = Converter("fill_value", dtype, options).array(fill_value)
    if fill.ndim > 0:
        raise ValueError(
            f"[repeat] Cannot use a fill_value of shape {fill.shape}. Pass a scalar."
        )
    if fill.dtype == mx.complex64 and dtype != mx.complex64:
        raise TypeError(
            f"[repeat] fill_value is complex, and {dtype} is real. Pass its real part."
        )
    return fill


def _as_counts(counts: object, rows: int, options: Options) -> mx.array:
    if rows > _ext.MAX_ROWS:
        raise ValueError(
            f"[repeat] x has {rows} rows, past the limit of {_ext.MAX_ROWS}. Split the "
            "call."
        )
    array = as_array("counts", counts, options)
    if not is_integer(array.dtype) and array.dtype != mx.bool_:
        raise TypeError(
            f"[repeat] Cannot use {describe(counts)} as counts: it holds "
            f"{getattr(counts, 'dtype', array.dtype)}, and not integers or bools. Cast "
            "it with astype."
        )
    if array.shape not in ((), (1,), (rows,)):
        raise ValueError(
            f"[repeat] counts has shape {array.shape}, and x has {rows} rows. Pass one "
            "count for each, or one for all."
        )
    # MLX sends gradients through integers too.
    array = mx.stop_gradient(array, stream=options.stream)
    return mx.broadcast_to(array, (rows,), stream=options.stream)


def _equal_runs(count: int, rows: int, stream: mx.Stream) -> tuple[mx.array, int]:
    """The offsets of the runs, and their total."""
    total = count * rows
    if count < 0 or total > _ext.MAX_ROWS:
        raise _count_error(count, total)
    numbers = mx.arange(rows + 1, stream=stream)
    return mx.multiply(numbers, min(count, total), stream=stream), total


def _evaluated_runs(counts: mx.array, stream: mx.Stream) -> tuple[mx.array, int]:
    """The offsets of the runs, and their total."""
    # As unsigned, a negative count takes the total past the limit. So one pass finds
    # both errors.
    offsets = _ext.offsets_of_counts(as_unsigned(counts, stream), stream)
    last = mx.split(offsets, [len(counts)], stream=stream)[1]
    need = "With no size, the size depends on the counts"
    evaluate("repeat", [last], [counts], need, "pass size")
    total = int(last)
    if total > _ext.MAX_ROWS:
        # The sum saturates at MAX_LENGTH, so the true total may be greater.
        figure = f"{total} or more" if total == MAX_LENGTH else total
        raise _count_error(int(mx.min(counts, stream=stream)), figure)
    return offsets, total


def _count_error(least: int, total: object) -> ValueError:
    if least < 0:
        return ValueError(
            f"[repeat] Cannot repeat a row {least} times. Correct that count, or pass "
            "size to have it taken as 0."
        )
    return ValueError(
        f"[repeat] The counts add up to {total}, past the limit of {_ext.MAX_ROWS} "
        "rows. Split the call, or pass size to cut it short."
    )
