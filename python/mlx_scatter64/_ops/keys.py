"""Numbers and finds keys, which may be any integers and need not be slot numbers."""

from typing import NamedTuple

import mlx.core as mx

from .. import _ext
from .._core import compat
from .._core.arguments import checked_size
from .._core.evaluate import evaluate
from .._core.options import Options, checked_flag, checked_options
from .._core.types import StreamOrDevice, Values
from .._dispatch.calls import gather
from .key_columns import (
    as_columns,
    as_key_vectors,
    common_dtype,
    is_columns,
    key_matrix,
)


class Groups(NamedTuple):
    """The result of `group`. All but the keys are int32."""

    # The key of each group. It is a tuple of columns if the argument was.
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
) -> Groups:
    """Numbers the distinct keys, so that the segment ops can reduce by key.

    Args:
        keys: A vector of integers or bools, or a tuple of such columns.
        size: The length of the result's `keys` and `first`. The call is then lazy.
            Unused places have the first group's key, and -1 as their first row. Any
            further groups are left out, and their rows have ids of `size` or more. By
            default the keys are evaluated, to count the groups.
        sort: Whether groups are in ascending order of their keys. By default they are
            in order of first appearance.
        stream: The stream or device to run on.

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
    columns = as_key_vectors(keys, options)
    room = len(columns[0]) if size is None else checked_size(op, "size", size)
    ids, first, count = _ext.group_rows(
        key_matrix(columns, options), room, checked_flag(op, "sort", sort), stream
    )
    if size is None:
        evaluate(op, [count], "With no size, the size depends on the keys", "pass size")
        used = mx.as_strided(first, (int(count),), (1,), stream=stream)
        # A copy, so that the buffer with a place for every row can be freed.
        first = mx.contiguous(used, stream=stream)
        distinct = [gather(column, first, 0, options) for column in columns]
    else:
        distinct = _padded_keys(columns, first, options)
    group_keys = tuple(distinct) if is_columns(keys) else distinct[0]
    return Groups(group_keys, ids, first, count)


def _padded_keys(
    columns: list[mx.array], first: mx.array, options: Options
) -> list[mx.array]:
    """Pads with a key that is there, so that a lookup never stops at the padding."""
    stream = options.stream
    row_of_group_0 = mx.split(first, [1], stream=stream)[0]
    # As unsigned, -1 is out of range, so the gather gives the padding there.
    rows = first.view(mx.uint32, stream=stream)
    return [
        gather(column, rows, gather(column, row_of_group_0, 0, options), options)
        for column in columns
    ]


def lookup(
    keys: Values | tuple[Values, ...],
    queries: Values | tuple[Values, ...],
    stream: StreamOrDevice = None,
) -> mx.array:
    """The first row of `keys` that equals each query, as int32, or -1 if none does.

    Args:
        keys: A vector of integers or bools, or a tuple of such columns.
        queries: The keys to find, in any shape and with as many columns. They are
            compared by value, whatever their dtype.
        stream: The stream or device to run on.

    Example:
        >>> lookup([2**40, 7, 7], [7, 8, 2**40]).tolist()
        [1, -1, 0]
    """
    op = "lookup"
    options = checked_options(op, stream=stream, has_fixed_shapes=True)
    stream = _ext.checked_stream(op, stream)
    key_columns = as_key_vectors(keys, options)
    given = queries if is_columns(keys) and isinstance(queries, tuple) else (queries,)
    if len(given) != len(key_columns) or (is_columns(queries) and not is_columns(keys)):
        count = len(queries) if isinstance(queries, tuple) else 1
        raise ValueError(
            f"[{op}] keys has {len(key_columns)} columns, and queries has {count}. "
            "Pass both as tuples of the same length, or neither."
        )

    key_parts, query_parts, never_found = [], [], []
    query_columns = as_columns("queries", given, options)
    for key, query in zip(key_columns, query_columns, strict=True):
        dtype = common_dtype(key, query)
        key_parts.append(key.astype(dtype, stream=stream))
        query_parts.append(query.astype(dtype, stream=stream))
        if dtype == mx.int64 and mx.uint64 in (key.dtype, query.dtype):
            # With the top bit set, the same bits are different values in the two.
            never_found.append(mx.less(query_parts[-1], 0, stream=stream))
    rows = _ext.look_up_rows(
        key_matrix(key_parts, options), key_matrix(query_parts, options), stream
    )
    for mask in never_found:
        rows = compat.where(mask, -1, rows, stream=stream)
    return rows
