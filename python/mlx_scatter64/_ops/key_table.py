"""A hash table of keys that lasts from call to call."""

import math
from typing import Any, NamedTuple, NoReturn

import mlx.core as mx

from .. import _ext
from .._core.arguments import checked_int, checked_int32
from .._core.convert import filled
from .._core.dtypes import is_integer
from .._core.evaluate import is_traced
from .._core.memory import within_memory
from .._core.messages import describe
from .._core.options import Options, checked_options
from .._core.types import StreamOrDevice, Values
from .._dispatch.calls import gather
from .key_columns import (
    Keys,
    as_matching_keys,
    check_fits,
    common_dtype,
    key_matrix,
    out_of_range,
    with_fill,
)

_DEFAULT_CAPACITY = 1024
# Searches are shorter in an emptier table. So there are more than the two entries for
# each key that every table has, as long as they stay in the cache.
_ROOMY_ENTRIES_PER_KEY, _MOST_ROOMY_ENTRIES = 8, 2**18


class _Arrays(NamedTuple):
    """mlx_scatter64/ops/lasting_table.h describes the first four."""

    entries: mx.array
    keys: mx.array
    seed: mx.array
    size: mx.array
    # How many new keys have found no room. A key counts once for each batch it was in.
    dropped: mx.array
    # An array of each column's dtype, since a tree of arrays cannot hold a dtype. It is
    # a tuple if the keys are.
    dtype_markers: mx.array | tuple[mx.array, ...]

    @property
    def columns(self) -> tuple[mx.array, ...]:
        return (
            self.dtype_markers
            if isinstance(self.dtype_markers, tuple)
            else (self.dtype_markers,)
        )

    @property
    def capacity(self) -> int:
        return self.keys.shape[-2]

    def inputs(self, *rest: mx.array) -> list[mx.array]:
        return [self.entries, self.keys, self.seed, self.size, *rest]


class KeyTable(tuple[Any, ...]):
    """Gives each distinct key a dense int32 id, which never changes.

    A table is a value, like an array: `insert` returns a new one, and reuses the old
    one's memory if nothing else holds that. It is a tuple of private arrays, so it
    passes through `mx.eval`, `mx.compile` and `mx.vmap`. Make one with `empty`.

    Example:
        >>> table, ids = KeyTable.empty().insert([2**40, -1, 2**40])
        >>> table, more = table.insert([7, -1])
        >>> ids.tolist(), more.tolist(), table.find([7, 8]).tolist()
        ([0, 1, 0], [2, 1], [2, -1])
    """

    # A bound on the size that is known without evaluating it, if no key was dropped.
    # A transform rebuilds the tuple, and so forgets it.
    _most_keys: int | None = None

    @classmethod
    def empty(
        cls,
        dtype: mx.Dtype | tuple[mx.Dtype, ...] = mx.int64,
        capacity: int | None = None,
        stream: StreamOrDevice = None,
    ) -> "KeyTable":
        """A table with no keys.

        Args:
            dtype: That of the keys, an integer or bool. A tuple gives one for each
                column.
            capacity: How many keys it has room for before it has to grow.
            stream: The stream or device to run on.
        """
        options = _options("KeyTable.empty", stream)
        columns = tuple(mx.array([0], each) for each in _checked_dtypes(dtype))
        zero = mx.array([0])
        arrays = _Arrays(
            entries=filled((2,), 0, mx.uint32, options),
            keys=filled((1, len(columns)), 0, common_dtype(*columns), options),
            seed=mx.array([_ext.hash_seed()], mx.uint32),
            size=zero,
            dropped=zero,
            dtype_markers=columns if isinstance(dtype, tuple) else columns[0],
        )
        room = _checked_capacity(options.op, capacity, _DEFAULT_CAPACITY)
        return cls._of(_rehashed(arrays, room, options), 0)

    @property
    def dtype(self) -> mx.Dtype | tuple[mx.Dtype, ...]:
        """That of the keys, as it was given to `empty`."""
        arrays = self._arrays
        dtypes = tuple(column.dtype for column in arrays.columns)
        return dtypes if isinstance(arrays.dtype_markers, tuple) else dtypes[0]

    @property
    def capacity(self) -> int:
        """How many keys it has room for. Every id is less."""
        return self._arrays.capacity

    @property
    def size(self) -> mx.array:
        """How many keys it has, as int32 with no axes."""
        self._checked_bound("KeyTable.size")
        return self._arrays.size.squeeze(-1)

    @property
    def keys(self) -> mx.array | tuple[mx.array, ...]:
        """The key of each id. To learn how many there are, it evaluates `size`."""
        op, arrays = "KeyTable.keys", self._arrays
        self._checked_bound(op)
        if is_traced(arrays.size):
            raise ValueError(
                f"[{op}] The number of keys is not known inside mx.compile or mx.vmap. "
                "Return the table, and read its keys outside."
            )
        # A gather copies. A view would keep the next insert from reusing the memory.
        used, options = slice(int(arrays.size)), _options(op, None)
        columns = [
            gather(arrays.keys, (used, n), 0, options).astype(column.dtype)
            for n, column in enumerate(arrays.columns)
        ]
        columns = within_memory(op, columns, arrays.keys)
        return tuple(columns) if isinstance(arrays.dtype_markers, tuple) else columns[0]

    def insert(
        self, keys: Values | tuple[Values, ...], stream: StreamOrDevice = None
    ) -> tuple["KeyTable", mx.array]:
        """Returns a table that also has `keys`, and the id of each of them.

        New keys get the next ids, in order of first appearance. The table grows as it
        needs to, except inside `mx.compile` or `mx.vmap`. There a key that finds no
        room gets -1, and the table's next use outside raises ValueError.

        Args:
            keys: Integers or bools in any shape. If the table has columns, those are a
                tuple or the last axis.
            stream: The stream or device to run on.
        """
        op, arrays = "KeyTable.insert", self._arrays
        options = _options(op, stream)
        given, dtypes = self._converted("keys", keys, options)
        most, count = self._checked_bound(op), math.prod(given.shape)
        if count == 0:
            return self, mx.zeros(given.shape, mx.int32, stream=stream)
        batch = _as_batch(given, arrays, options)
        # The bound still holds if there is room even when every key is new.
        most = None if most is None or most + count > arrays.capacity else most + count
        may_grow = most is None and not (is_traced(arrays.size) or is_traced(batch))
        limit = _ext.MAX_TABLE_KEYS if may_grow else arrays.capacity
        inputs = arrays.inputs(batch, arrays.dropped)
        ids, new_rows, size, dropped = _ext.assign_ids(
            op, inputs, limit, _stream(options)
        )
        # Only now, as the op has refused a batch that would take too long to read.
        for array, dtype in zip(given.arrays, dtypes, strict=True):
            check_fits(array, dtype, options)
        if may_grow:
            most = _checked_size(op, size, dropped, limit)
            arrays = _with_room(arrays, most, options)
        arrays = _appended(arrays, batch, new_rows, size, options)
        return self._of(arrays._replace(dropped=dropped), most), ids

    def find(
        self,
        queries: Values | tuple[Values, ...],
        fill_value: int = -1,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        """The id of each query, as int32.

        Args:
            queries: Keys in any form that `insert` takes. They are compared by value,
                whatever their dtype.
            fill_value: What a query that is not found gives. As an index, -1 is the
                last row. To have `at` drop such queries, pass `capacity`.
            stream: The stream or device to run on.
        """
        op, arrays = "KeyTable.find", self._arrays
        options = _options(op, stream)
        fill_value = checked_int32(op, "fill_value", fill_value)
        given, dtypes = self._converted("queries", queries, options)
        self._checked_bound(op)
        if 0 in given.shape:
            return mx.zeros(given.shape, mx.int32, stream=stream)
        inputs = arrays.inputs(_as_batch(given, arrays, options))
        ids = _ext.find_ids(op, inputs, _stream(options))
        never_found = [
            given.any_in_key(mask, stream)
            for array, dtype in zip(given.arrays, dtypes, strict=True)
            for mask in out_of_range(array, dtype, options)
        ]
        filled_ids = with_fill(ids, never_found, fill_value, options)
        return within_memory(op, [filled_ids], *arrays.inputs(), *given.arrays)[0]

    def reserve(self, capacity: int, stream: StreamOrDevice = None) -> "KeyTable":
        """Returns a table with the same keys, and room for at least `capacity` in all.

        A table that has filled up can be used again once it has the room that its error
        asked for, or twice the capacity.
        """
        op, arrays = "KeyTable.reserve", self._arrays
        options = _options(op, stream)
        room = _checked_capacity(op, capacity)
        most = self._most_keys
        if most is None and not is_traced(arrays.size):
            most = _checked_size(op, arrays.size, arrays.dropped, arrays.capacity, room)
            arrays = arrays._replace(dropped=mx.array([0]))
        return self._of(_with_room(arrays, room, options), most)

    def __len__(self) -> NoReturn:
        raise TypeError("[KeyTable] A table has no len(). Use its size.")

    def __contains__(self, key: object) -> NoReturn:
        raise TypeError("[KeyTable] A table does not support `in`. Use its find.")

    def __repr__(self) -> str:
        return f"KeyTable(dtype={self.dtype}, capacity={self.capacity})"

    @classmethod
    def _of(cls, arrays: _Arrays, most_keys: int | None) -> "KeyTable":
        table = cls((arrays,))
        table._most_keys = most_keys
        return table

    @property
    def _arrays(self) -> _Arrays:
        arrays = next(iter(self), None)
        if not isinstance(arrays, _Arrays):
            raise TypeError(
                "[KeyTable] This tuple holds no table. Make one with KeyTable.empty."
            )
        return arrays

    def _checked_bound(self, op: str) -> int | None:
        """Raises if a key was dropped. Returns `_most_keys`, which a trace may lack."""
        arrays = self._arrays
        if self._most_keys is None and not is_traced(arrays.size):
            counts = arrays.size, arrays.dropped
            self._most_keys = _checked_size(op, *counts, arrays.capacity)
        return self._most_keys

    def _converted(
        self, name: str, values: object, options: Options
    ) -> tuple[Keys, list[mx.Dtype]]:
        """Returns the keys, and the table's dtype for each of their arrays."""
        dtypes = [column.dtype for column in self._arrays.columns]
        width = len(dtypes) if isinstance(self._arrays.dtype_markers, tuple) else None
        keys = as_matching_keys(name, values, "The table", width, options)
        if keys.is_matrix and len(set(dtypes)) == 1:
            return keys, dtypes[:1]
        return keys.as_columns(options.stream), dtypes


def _options(op: str, stream: StreamOrDevice) -> Options:
    return checked_options(op, stream=stream, has_fixed_shapes=True)


def _stream(options: Options) -> mx.Stream:
    return _ext.checked_stream(options.op, options.stream)


def _checked_dtypes(dtype: object) -> tuple[mx.Dtype, ...]:
    dtypes = dtype if isinstance(dtype, tuple) else (dtype,)
    if not dtypes or not all(
        isinstance(each, mx.Dtype) and (is_integer(each) or each == mx.bool_)
        for each in dtypes
    ):
        raise TypeError(
            f"[KeyTable.empty] Cannot use {describe(dtype)} as the dtype of keys. Pass "
            "an integer dtype of MLX or mx.bool_, or a tuple with one for each column."
        )
    return dtypes


def _checked_capacity(op: str, capacity: object, default: int | None = None) -> int:
    value = checked_int(op, "capacity", default if capacity is None else capacity)
    if not 0 <= value <= _ext.MAX_TABLE_KEYS:
        raise ValueError(
            f"[{op}] Cannot use {describe(value)} as capacity. Pass a number of keys "
            f"from 0 to {_ext.MAX_TABLE_KEYS}."
        )
    return max(value, 1)


def _checked_size(
    op: str, size: mx.array, dropped: mx.array, capacity: int, reserved: int = 0
) -> int:
    """Evaluates a table's size.

    If the table has dropped keys, it raises unless `reserved` makes room for them.
    """
    if size.ndim > 1:
        raise ValueError(
            f"[{op}] This is a batch of tables, of shape {size.shape[:-1]}. Use it "
            "inside mx.vmap, or take one with mlx.utils.tree_map."
        )
    mx.eval(size, dropped)
    used, missing = int(size), int(dropped)
    if min(used, missing) < 0:
        raise ValueError(
            f"[{op}] The table's arrays have been changed, and its size is now {used}. "
            "Pass a table on as it is."
        )
    wanted = min(used + missing, _ext.MAX_TABLE_KEYS)
    # `missing` overstates a key that was in many batches, so doubling is accepted too.
    if missing == 0 or min(wanted, 2 * capacity) <= reserved:
        return used
    if capacity == _ext.MAX_TABLE_KEYS:
        raise ValueError(
            f"[{op}] A table holds at most {capacity} keys, and {missing} more were "
            "given. Split the keys between several tables."
        )
    raise ValueError(
        f"[{op}] The table filled up at {capacity} keys inside mx.compile or mx.vmap, "
        f"where it cannot grow, and up to {missing} new keys got the id -1. Call "
        f"table.reserve({wanted}) or more, and insert those keys again."
    )


def _as_batch(keys: Keys, arrays: _Arrays, options: Options) -> mx.array:
    cast = keys.cast([arrays.keys.dtype] * len(keys.arrays), options.stream)
    return within_memory(options.op, [key_matrix(cast, options)], *keys.arrays)[0]


def _appended(
    arrays: _Arrays, batch: mx.array, rows: mx.array, size: mx.array, options: Options
) -> _Arrays:
    inputs = arrays.inputs(batch, rows, size)
    entries, keys = _ext.append_keys(options.op, inputs, _stream(options))
    return arrays._replace(entries=entries, keys=keys, size=size)


def _with_room(arrays: _Arrays, count: int, options: Options) -> _Arrays:
    """Grows to a power of two, so that many small requests cost little in all."""
    if count <= arrays.capacity:
        return arrays
    return _rehashed(arrays, _power_of_two_from(count), options)


def _power_of_two_from(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _rehashed(arrays: _Arrays, capacity: int, options: Options) -> _Arrays:
    """Appends the table's keys to an empty one of that capacity."""
    roomy = min(_ROOMY_ENTRIES_PER_KEY * capacity, _MOST_ROOMY_ENTRIES)
    entry_count = _power_of_two_from(max(2 * capacity, roomy))
    old = arrays.keys
    empty = arrays._replace(
        entries=filled((entry_count,), 0, mx.uint32, options),
        keys=filled((capacity, old.shape[-1]), 0, old.dtype, options),
        size=mx.array([0]),
    )
    rows = mx.arange(arrays.capacity, stream=options.stream)
    return _appended(empty, old, rows, arrays.size, options)
