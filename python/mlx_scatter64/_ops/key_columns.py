"""Turns the keys that users pass into the one matrix that the extension takes.

A *column* is an array with one part of each key. Most keys have a single column.
"""

import numbers

import mlx.core as mx

from .._core import compat
from .._core.convert import Converter, filled
from .._core.dtypes import INTEGER_RANGES, holds_every_value, is_bool, is_integer
from .._core.evaluate import evaluate
from .._core.messages import describe
from .._core.options import Options
from .._dispatch.calls import scatter
from .._ext import Reduction


def is_columns(keys: object) -> bool:
    """Whether `keys` is a tuple of columns. A tuple of numbers is a single column."""
    if not isinstance(keys, tuple) or not keys:
        return False
    return not (isinstance(keys[0], numbers.Number) or is_bool(keys[0]))


def _as_columns(
    name: str, values: tuple[object, ...], options: Options
) -> list[mx.array]:
    columns = [_as_column(name, value, options) for value in values]
    if len({column.shape for column in columns}) > 1:
        shapes = ", ".join(str(column.shape) for column in columns)
        raise ValueError(
            f"[{options.op}] The columns of {name} have shapes {shapes}. Give them one "
            "shape."
        )
    return columns


def as_key_vectors(keys: object, options: Options) -> list[mx.array]:
    given = keys if isinstance(keys, tuple) and is_columns(keys) else (keys,)
    columns = _as_columns("keys", given, options)
    if columns[0].ndim != 1:
        raise ValueError(
            f"[{options.op}] keys has shape {columns[0].shape}. Pass a vector, or for "
            "keys with several parts a tuple of vectors."
        )
    return columns


def as_matching_columns(
    name: str, values: object, owner: str, like: object, options: Options
) -> list[mx.array]:
    """Converts keys of any shape, which must have as many columns as `like` has.

    Errors call `values` by `name`, and `like` by `owner`.
    """
    wanted = len(like) if isinstance(like, tuple) and is_columns(like) else 1
    given = values if is_columns(like) and isinstance(values, tuple) else (values,)
    if len(given) != wanted or (is_columns(values) and not is_columns(like)):
        count = len(values) if isinstance(values, tuple) else 1
        raise ValueError(
            f"[{options.op}] {owner} has {wanted} columns, and {name} has {count}. "
            "Pass both as tuples of the same length, or neither."
        )
    return _as_columns(name, given, options)


def _as_column(name: str, value: object, options: Options) -> mx.array:
    column = Converter(name, None, options, infers_uint64=True).array(value)
    if not is_integer(column.dtype) and column.dtype != mx.bool_:
        raise TypeError(
            f"[{options.op}] Cannot use {describe(value)} as {name}: it holds "
            f"{getattr(value, 'dtype', column.dtype)}, and not integers or bools. "
            "Round it and cast it with astype, or view its bits as integers."
        )
    # MLX sends gradients through integers too.
    return mx.stop_gradient(column, stream=options.stream)


def _values_of(dtype: mx.Dtype) -> range:
    return INTEGER_RANGES.get(dtype, range(2))


def out_of_range(column: mx.array, dtype: mx.Dtype, options: Options) -> list[mx.array]:
    """A mask of the values past each end of `dtype`, if the column can have any."""
    own, held, stream = _values_of(column.dtype), _values_of(dtype), options.stream
    masks = []
    if own[0] < held[0]:
        masks.append(mx.less(column, held[0], stream=stream))
    if own[-1] > held[-1]:
        masks.append(mx.greater(column, held[-1], stream=stream))
    return masks


def check_fits(column: mx.array, dtype: mx.Dtype, options: Options) -> None:
    """Raises unless `dtype` holds every value. Only a wider column is evaluated."""
    op, held = options.op, _values_of(dtype)
    if column.dtype == mx.bool_ or holds_every_value(dtype, column.dtype):
        return
    ends = [end(column, stream=options.stream) for end in (mx.min, mx.max)]
    need = f"Keys of {column.dtype} have to be checked for a table of {dtype}"
    evaluate(op, ends, [column], need, f"pass keys of {dtype}")
    for key in map(int, ends):
        if key not in held:
            raise ValueError(
                f"[{op}] The key {key} does not fit in the table's {dtype}. Pass keys "
                f"from {held[0]} to {held[-1]}, or make the table with another dtype."
            )


def with_fill(
    rows: mx.array, never_found: list[mx.array], fill_value: int, options: Options
) -> mx.array:
    """Puts `fill_value` in place of -1, and wherever one of the masks is true."""
    if fill_value != -1:
        never_found = [*never_found, mx.less(rows, 0, stream=options.stream)]
    for mask in never_found:
        rows = compat.where(mask, fill_value, rows, stream=options.stream)
    return rows


def common_dtype(*columns: mx.array) -> mx.Dtype:
    """A dtype of 32 or 64 bits that holds every value of the columns.

    There is no such dtype for uint64 together with a signed one. That gives int64, and
    the caller has to deal with values of 2^63 or more.
    """
    dtype = compat.result_type(*columns)
    if dtype.size < 4:
        return mx.int32
    return dtype if is_integer(dtype) else mx.int64


def key_matrix(columns: list[mx.array], options: Options) -> mx.array:
    """The columns along a new last axis. Each keeps its order, if not its values."""
    dtype, stream = common_dtype(*columns), options.stream
    if len(columns) == 1:
        column = columns[0].astype(dtype, stream=stream)
        return mx.expand_dims(column, -1, stream=stream)
    # On the CPU, `mx.stack` takes up to four times as long as these scatters.
    matrix = filled((*columns[0].shape, len(columns)), 0, dtype, options)
    for place, column in enumerate(columns):
        if column.dtype == mx.uint64 and dtype == mx.int64:
            # Moves it into the range of int64.
            half = filled((), 2**63, mx.uint64, options)
            column = mx.subtract(column, half, stream=stream)
        matrix = scatter(Reduction.SET, matrix, (..., place), column, options)
    return matrix
