"""Numbers and finds keys, which may be any integers and need not be slot numbers."""

from typing import NamedTuple

import mlx.core as mx

from .. import _ext
from .._core.arguments import checked_int, checked_int32, checked_size
from .._core.convert import Converter
from .._core.evaluate import evaluate
from .._core.memory import within_memory
from .._core.options import Options, checked_flag, checked_options
from .._core.types import StreamOrDevice, Values
from .._dispatch.calls import gather
from .key_columns import (
    Keys,
    as_key_list,
    as_matching_keys,
    common_dtype,
    is_columns,
    key_matrix,
    with_fill,
)


class Groups(NamedTuple):
    """The result of `group`. All but the keys are int32."""

    # The key of each group. It is a matrix, or a tuple of columns, if the argument was.
    keys: mx.array | tuple[mx.array, ...]
    # The group of each row.
    ids: mx.array
    # The first row of each group.
    first: mx.array
    # How many distinct keys there are, as an array with no axes.
    num_groups: mx.array


def group(
    keys: Values | tuple[Values, ...],
    size: int | None = None,
    sort: bool = False,
    stream: StreamOrDevice = None,
    *,
    fill_value: int | tuple[int, ...] | None = None,
) -> Groups:
    """Numbers the distinct keys, so that the segment ops can reduce by key.

    Args:
        keys: A vector of integers or bools, a tuple of such columns, or a matrix with a
            key in each row.
        size: The length of the result's `keys` and `first`. The call is then lazy.
            Unused places have `fill_value` as their key, and -1 as their first row. Any
            further groups are left out, and their rows have ids of `size` or more. By
            default the keys are evaluated, to count the groups.
        sort: Whether groups are in ascending order of their keys. By default they are
            in order of first appearance.
        stream: The stream or device to run on.
        fill_value: One int, or a tuple with one for each column. By default it is the
            first group's key. To scatter at the keys, pass one that is out of range.

    Returns:
        A named tuple of `keys`, `ids`, `first` and `num_groups`.

    Example:
        >>> groups = group([2**40, -1, 2**40])
        >>> groups.keys.tolist(), groups.ids.tolist()
        ([1099511627776, -1], [0, 1, 0])
    """
    op = "group"
    options = checked_options(op, stream=stream, has_fixed_shapes=True)
    stream = _ext.checked_stream(op, stream)
    listed = as_key_list(keys, options)
    columns = listed.arrays
    fills = _checked_fills(fill_value, listed, options)
    room = len(columns[0]) if size is None else checked_size(op, "size", size)
    sort = checked_flag(op, "sort", sort)
    matrix = key_matrix(listed, options)
    # The GPU can plan a much smaller sort once the groups are counted.
    sorts_later = sort and size is None and stream.device.type == mx.gpu
    ids, first, count = _ext.group(matrix, room, sort and not sorts_later, stream)
    if size is None:
        need = "With no size, the size depends on the keys"
        evaluate(op, [count], columns, need, "pass size")
        first = mx.as_strided(first, (int(count),), (1,), stream=stream)
        if sorts_later:
            unsorted = gather(matrix, first, 0, options)
            order, places = _ext.sort_keys(op, unsorted, stream)
            ids = gather(places, ids, 0, options)
            first = gather(first, order, 0, options)
        else:
            # A copy, so that the buffer with a place for every row can be freed.
            first = mx.contiguous(first, stream=stream)
        distinct = [gather(column, first, 0, options) for column in columns]
    else:
        distinct = _padded_keys(columns, first, fills, options)
    ids, first, *distinct = within_memory(op, [ids, first, *distinct], *columns)
    group_keys = tuple(distinct) if is_columns(keys) else distinct[0]
    return Groups(group_keys, ids, first, count)


def _checked_fills(
    fill_value: object, keys: Keys, options: Options
) -> list[mx.array] | None:
    if fill_value is None:
        return None
    op = options.op
    given = fill_value if isinstance(fill_value, tuple) else (fill_value,) * keys.width
    if len(given) != keys.width:
        raise ValueError(
            f"[{op}] A fill_value of length {len(given)} does not suit keys with "
            f"{keys.width} columns. Pass one int, or one for each column."
        )
    fills = [checked_int(op, "fill_value", fill) for fill in given]
    return [
        Converter("fill_value", array.dtype, options).array(fill)
        for array, fill in zip(
            keys.arrays, [fills] if keys.is_matrix else fills, strict=True
        )
    ]


def _padded_keys(
    columns: list[mx.array],
    first: mx.array,
    fills: list[mx.array] | None,
    options: Options,
) -> list[mx.array]:
    stream = options.stream
    if fills is None:
        # A key that is there, so that a lookup never stops at the padding.
        row_of_group_0 = mx.split(first, [1], stream=stream)[0]
        fills = [gather(column, row_of_group_0, 0, options) for column in columns]
    # As unsigned, -1 is out of range, so the gather gives the padding there.
    rows = first.view(mx.uint32, stream=stream)
    return [
        gather(column, rows, fill, options)
        for column, fill in zip(columns, fills, strict=True)
    ]


def lookup(
    keys: Values | tuple[Values, ...],
    queries: Values | tuple[Values, ...],
    stream: StreamOrDevice = None,
    *,
    fill_value: int = -1,
) -> mx.array:
    """The first row of `keys` that equals each query, as int32.

    Args:
        keys: A vector of integers or bools, a tuple of such columns, or a matrix with a
            key in each row.
        queries: The keys to find, in any shape. If keys have columns, those are a tuple
            or the last axis. They are compared by value, whatever their dtype.
        stream: The stream or device to run on.
        fill_value: What a query that is not found gives. As an index, -1 is the last
            row. To have `at` drop such queries, pass `len(keys)`.

    Example:
        >>> lookup([2**40, 7, 7], [7, 8, 2**40]).tolist()
        [1, -1, 0]
    """
    op = "lookup"
    options = checked_options(op, stream=stream, has_fixed_shapes=True)
    stream = _ext.checked_stream(op, stream)
    fill_value = checked_int32(op, "fill_value", fill_value)
    listed = as_key_list(keys, options)
    width = listed.width if listed.is_matrix or is_columns(keys) else None
    wanted = as_matching_keys("queries", queries, "keys", width, options)
    given = [*listed.arrays, *wanted.arrays]
    if listed.is_matrix != wanted.is_matrix:
        listed, wanted = listed.as_columns(stream), wanted.as_columns(stream)
    pairs = list(zip(listed.arrays, wanted.arrays, strict=True))
    dtypes = [common_dtype(*pair) for pair in pairs]
    listed, wanted = listed.cast(dtypes, stream), wanted.cast(dtypes, stream)
    # With the top bit set, the same bits are different values in int64 and uint64.
    never_found = [
        wanted.any_in_key(mx.less(cast, 0, stream=stream), stream)
        for cast, (key, query) in zip(wanted.arrays, pairs, strict=True)
        if cast.dtype == mx.int64 and mx.uint64 in (key.dtype, query.dtype)
    ]
    rows = _ext.lookup(key_matrix(listed, options), key_matrix(wanted, options), stream)
    rows = with_fill(rows, never_found, fill_value, options)
    return within_memory(op, [rows], *given)[0]
