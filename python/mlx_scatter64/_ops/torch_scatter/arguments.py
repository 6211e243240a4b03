"""Turns torch_scatter's arguments into a Grouping.

torch_scatter has three ways to say which segment each row is in: an `index` along any
axis, a sorted index along its own last axis (COO), and pointers to where segments begin
(CSR).
"""

from typing import NamedTuple

import mlx.core as mx

from ..._core.arguments import as_array, as_integers, checked_axis, checked_size
from ..._core.memory import within_memory
from ..._core.messages import describe
from ..._core.options import Options, checked_options
from ..._core.types import StreamOrDevice, Values
from ..._ext import overwrite
from ..._indexing.bounds import as_unsigned
from ..bins import size_to_hold
from ..segments.entries import Entries, ids_of
from ..segments.grouped import Side, cleaned_offsets
from ..segments.grouping import Grouping, group_by


class Call(NamedTuple):
    src: mx.array
    grouping: Grouping
    # What the result starts from: `out`, unless the function ignores what that held.
    start: mx.array | None
    out: mx.array | None
    # The index or the pointers, as the user passed them.
    given_index: Values

    def checked(self, *results: mx.array) -> list[mx.array]:
        """Raises unless there is memory for the call."""
        op = self.grouping.options.op
        return within_memory(op, results, self.src, self.out, self.given_index)

    def finish(self, result: mx.array) -> mx.array:
        return self.write(*self.checked(result))

    def write(self, result: mx.array) -> mx.array:
        """Writes the result to `out`, if there is one, and returns what holds it."""
        if self.out is None:
            return result
        overwrite(self.out, result)
        return self.out


def by_index(
    op: str,
    src: Values,
    index: Values,
    dim: int,
    out: mx.array | None,
    dim_size: int | None,
    stream: StreamOrDevice,
) -> Call:
    data, ids, options = _converted(op, src, "index", index, stream)
    axis = checked_axis(op, dim, data.shape)
    # A vector lies along `dim`. Any other index begins at the first axis.
    first = axis if ids.ndim == 1 else 0
    size = _segment_count(data, ids, axis, out, dim_size, options)
    grouping = _grouping(ids, first, data.shape, axis, size, options)
    return _call_from_out(data, grouping, out, index)


def by_coo(
    op: str,
    src: Values,
    index: Values,
    out: mx.array | None,
    dim_size: int | None,
    stream: StreamOrDevice,
) -> Call:
    data, ids, options = _converted(op, src, "index", index, stream)
    axis = _last_axis("index", ids, data, options)
    size = _segment_count(data, ids, axis, out, dim_size, options)
    grouping = _grouping(ids, 0, data.shape, axis, size, options)
    return _call_from_out(data, grouping, out, index)


def by_csr(
    op: str, src: Values, indptr: Values, out: mx.array | None, stream: StreamOrDevice
) -> Call:
    data, pointers, options = _converted(op, src, "indptr", indptr, stream)
    axis = _last_axis("indptr", pointers, data, options)
    size = max(pointers.shape[-1] - 1, 0)
    _length_of_out(out, data, axis, options, wanted=size)
    length, batch = data.shape[axis], pointers.shape[:-1]
    if batch not in (data.shape[:axis], (1,) * axis):
        batch = data.shape[:axis]
        shape = (*batch, pointers.shape[-1])
        pointers = mx.broadcast_to(pointers, shape, stream=stream)
    targets = Side(size, cleaned_offsets(pointers, options))
    ids = ids_of(targets, (*batch, length), options)
    grouping = _grouping(ids, 0, data.shape, axis, size, options)
    entries = Entries(
        length, targets, Side(length), None, axis, grouping.shape, options
    )
    # Only in this form does torch_scatter ignore what `out` held.
    return Call(data, grouping._replace(entries=entries), None, out, indptr)


def gather_by_coo(
    op: str, src: Values, index: Values, out: mx.array | None, stream: StreamOrDevice
) -> Call:
    """Here `src` has a row for each segment, and the grouping is that of the result."""
    table, ids, options = _converted(op, src, "index", index, stream)
    axis = _last_axis("index", ids, table, options)
    _length_of_out(out, table, axis, options, wanted=ids.shape[-1])
    return _gather_call(table, index, ids, out, options)


def gather_by_csr(
    op: str, src: Values, indptr: Values, out: mx.array | None, stream: StreamOrDevice
) -> Call:
    table, pointers, options = _converted(op, src, "indptr", indptr, stream)
    axis = _last_axis("indptr", pointers, table, options)
    count = table.shape[axis]
    if max(pointers.shape[-1] - 1, 0) != count:
        raise ValueError(
            f"[{op}] indptr of shape {pointers.shape} does not suit src of shape "
            f"{table.shape}. Give it {count + 1} pointers, one more than the segments."
        )
    length = _length_of_out(out, table, axis, options)
    if length is None:
        length = max(size_to_hold(pointers, "out", options) - 1, 0)
    targets = Side(count, cleaned_offsets(pointers, options))
    ids = ids_of(targets, (*pointers.shape[:-1], length), options)
    return _gather_call(table, indptr, ids, out, options)


def _gather_call(
    table: mx.array,
    index: Values,
    ids: mx.array,
    out: mx.array | None,
    options: Options,
) -> Call:
    axis = ids.ndim - 1
    shape = _with_length(table.shape, axis, ids.shape[-1])
    grouping = _grouping(ids, 0, shape, axis, table.shape[axis], options)
    return _call_from_out(table, grouping, out, index)


def _call_from_out(
    src: mx.array, grouping: Grouping, out: mx.array | None, index: Values
) -> Call:
    start = None if out is None else as_array("out", out, grouping.options)
    return Call(src, grouping, start, out, index)


def _converted(
    op: str, src: Values, name: str, index: Values, stream: StreamOrDevice
) -> tuple[mx.array, mx.array, Options]:
    options = checked_options(op, stream=stream, has_fixed_shapes=True)
    return as_array("src", src, options), as_integers(name, index, options), options


def _last_axis(name: str, index: mx.array, data: mx.array, options: Options) -> int:
    """Also checks the axes before it, which have to broadcast to those of `data`."""
    pairs = zip(index.shape[:-1], data.shape, strict=False)
    if not 1 <= index.ndim <= data.ndim or any(n not in (1, m) for n, m in pairs):
        raise ValueError(
            f"[{options.op}] {name} of shape {index.shape} does not suit src of shape "
            f"{data.shape}. Give it at least one axis and at most as many as src, and "
            "make each but the last as long as in src, or 1."
        )
    return index.ndim - 1


def _segment_count(
    data: mx.array,
    ids: mx.array,
    axis: int,
    out: mx.array | None,
    dim_size: int | None,
    options: Options,
) -> int:
    if (length := _length_of_out(out, data, axis, options)) is not None:
        return length
    if dim_size is None:
        return size_to_hold(ids, "dim_size", options)
    return checked_size(options.op, "dim_size", dim_size)


def _length_of_out(
    out: object, src: mx.array, axis: int, options: Options, wanted: int | None = None
) -> int | None:
    """Checks any `out`, and returns its length along `axis`."""
    if out is None:
        return None
    if not isinstance(out, mx.array) or out.dtype != src.dtype:
        raise TypeError(
            f"[{options.op}] Cannot write to {describe(out)} as out. Pass an mx.array "
            f"of {src.dtype}, as src is."
        )
    if wanted is None:
        wanted = (out if out.ndim == src.ndim else src).shape[axis]
    if out.shape != (shape := _with_length(src.shape, axis, wanted)):
        raise ValueError(
            f"[{options.op}] out of shape {out.shape} does not suit src of shape "
            f"{src.shape}. Give it a shape such as {shape}."
        )
    return wanted


def _with_length(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _grouping(
    ids: mx.array,
    first: int,
    shape: tuple[int, ...],
    axis: int,
    size: int,
    options: Options,
) -> Grouping:
    """The axes of `ids` broadcast to those of `shape`, from axis `first` on."""
    stream = options.stream
    lengths = (1,) * first + ids.shape + (1,) * (len(shape) - first - ids.ndim)
    pairs = zip(lengths, shape, strict=False)
    if len(lengths) > len(shape) or any(n not in (1, m) for n, m in pairs):
        raise ValueError(
            f"[{options.op}] index of shape {ids.shape} does not broadcast to src of "
            f"shape {shape}, from axis {first} on. Make each of its axes as long as in "
            "src, or 1."
        )
    # Outside these axes the ids do not vary, so whole slices can be updated at once.
    varying = [axis, *(a for a, length in enumerate(lengths) if length != 1)]
    span = slice(min(varying), max(varying) + 1)
    ids = mx.reshape(as_unsigned(ids, stream), lengths[span], stream=stream)
    ids = mx.broadcast_to(ids, shape[span], stream=stream)
    return group_by(ids, shape, range(axis, axis + 1), size, options, span.start)
