"""Turns the keys that users pass into the one matrix that the extension takes.

A *column* has one part of each key. Most keys have a single column.
"""

import numbers
from typing import NamedTuple

import mlx.core as mx

from .._core import compat
from .._core.convert import Converter, filled
from .._core.dtypes import INTEGER_RANGES, holds_every_value, is_bool, is_integer
from .._core.evaluate import evaluate
from .._core.messages import describe
from .._core.options import Options
from .._core.types import StreamOrDevice
from .._dispatch.calls import scatter
from .._ext import Reduction

# A thread of the GPU reads a whole key, and the sort has passes for each column.
_MAX_MATRIX_COLUMNS = 4096


class Keys(NamedTuple):
    # One for each column, or else one with the columns along its last axis.
    arrays: list[mx.array]
    is_matrix: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a column."""
        return self.arrays[0].shape[:-1] if self.is_matrix else self.arrays[0].shape

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.arrays[0].shape[-1] if self.is_matrix else len(self.arrays)

    def as_columns(self, stream: StreamOrDevice) -> "Keys":
        if not self.is_matrix:
            return self
        views = mx.split(self.arrays[0], self.width, -1, stream=stream)
        return Keys([mx.squeeze(view, -1, stream=stream) for view in views])

    def cast(self, dtypes: list[mx.Dtype], stream: StreamOrDevice) -> "Keys":
        pairs = zip(self.arrays, dtypes, strict=True)
        return self._replace(arrays=[a.astype(to, stream=stream) for a, to in pairs])

    def any_in_key(self, mask: mx.array, stream: StreamOrDevice) -> mx.array:
        """Whether a mask over one of the arrays is true anywhere in each key."""
        return mx.any(mask, -1, stream=stream) if self.is_matrix else mask


def is_columns(keys: object) -> bool:
    """Whether `keys` is a tuple of columns. A tuple of numbers is a single column."""
    if not isinstance(keys, tuple) or not keys:
        return False
    return not (isinstance(keys[0], numbers.Number) or is_bool(keys[0]))


def as_key_list(keys: object, options: Options, allows_floats: bool = False) -> Keys:
    """Converts a vector, a tuple of vectors, or a matrix with a key in each row."""
    if isinstance(keys, tuple) and is_columns(keys):
        listed = _as_columns("keys", keys, options, allows_floats)
    else:
        _reject_list_of_arrays("keys", keys, options)
        array = _as_array("keys", keys, options, allows_floats)
        listed = Keys([array], is_matrix=array.ndim == 2)
    shape = listed.arrays[0].shape
    if len(listed.shape) != 1:
        raise ValueError(
            f"[{options.op}] keys has shape {shape}. Pass a vector, a tuple of "
            "vectors, or a matrix with a key in each row."
        )
    if listed.is_matrix and not 0 < listed.width <= _MAX_MATRIX_COLUMNS:
        raise ValueError(
            f"[{options.op}] keys has shape {shape}. Pass a matrix with a key in each "
            f"row, and from 1 to {_MAX_MATRIX_COLUMNS} columns."
        )
    return listed


def as_matching_keys(
    name: str, values: object, owner: str, width: int | None, options: Options
) -> Keys:
    """Converts keys in any shape, which must have `width` columns.

    If that is None, each element is a key. Errors call `values` by `name`, and what
    has that width by `owner`.
    """
    if width is None and not is_columns(values):
        return _as_columns(name, (values,), options)
    if isinstance(values, tuple):
        if len(values) == width:
            return _as_columns(name, values, options)
        found = f"is a tuple of {len(values)}"
    else:
        _reject_list_of_arrays(name, values, options)
        array = _as_array(name, values, options)
        if array.shape[-1:] == (width,):
            return Keys([array], is_matrix=True)
        found = f"has shape {array.shape}"
    if width is None:
        raise ValueError(
            f"[{options.op}] {owner} has no columns, and {name} {found}. Pass one "
            "array."
        )
    raise ValueError(
        f"[{options.op}] {owner} has {width} columns, and {name} {found}. Pass a tuple "
        "of as many, or an array with as many along its last axis."
    )


def _reject_list_of_arrays(name: str, value: object, options: Options) -> None:
    """As a matrix its arrays would be rows, but they are as likely to be columns."""
    if isinstance(value, list) and value and len(getattr(value[0], "shape", ())) > 0:
        raise ValueError(
            f"[{options.op}] {name} is a list of arrays. If they are columns, pass a "
            "tuple of them. If each is a key, stack them into a matrix."
        )


def _as_columns(
    name: str, values: tuple[object, ...], options: Options, allows_floats: bool = False
) -> Keys:
    columns = [_as_array(name, value, options, allows_floats) for value in values]
    if len({column.shape for column in columns}) > 1:
        shapes = ", ".join(str(column.shape) for column in columns)
        raise ValueError(
            f"[{options.op}] The columns of {name} have shapes {shapes}. Give them one "
            "shape."
        )
    return Keys(columns)


def _as_array(
    name: str, value: object, options: Options, allows_floats: bool = False
) -> mx.array:
    converter = Converter(name, None, options, infers_uint64=True)
    if allows_floats:
        return converter._replace(floats_as=mx.float64).array(value)
    array = converter.array(value)
    if not is_integer(array.dtype) and array.dtype != mx.bool_:
        raise TypeError(
            f"[{options.op}] Cannot use {describe(value)} as {name}: it holds "
            f"{getattr(value, 'dtype', array.dtype)}, and not integers or bools. "
            "Round it and cast it with astype, or view its bits as integers."
        )
    # MLX sends gradients through integers too.
    return mx.stop_gradient(array, stream=options.stream)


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


def key_matrix(keys: Keys, options: Options) -> mx.array:
    """The columns along the last axis. Each keeps its order, if not its values."""
    dtype, stream = common_dtype(*keys.arrays), options.stream
    if len(keys.arrays) == 1:
        array = keys.arrays[0].astype(dtype, stream=stream)
        return array if keys.is_matrix else mx.expand_dims(array, -1, stream=stream)
    # On the CPU, `mx.stack` takes up to four times as long as these scatters.
    matrix = filled((*keys.shape, keys.width), 0, dtype, options)
    for place, column in enumerate(keys.arrays):
        if column.dtype == mx.uint64 and dtype == mx.int64:
            # Moves it into the range of int64.
            half = filled((), 2**63, mx.uint64, options)
            column = mx.subtract(column, half, stream=stream)
        matrix = scatter(Reduction.SET, matrix, (..., place), column, options)
    return matrix
