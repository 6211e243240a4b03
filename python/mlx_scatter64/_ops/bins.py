"""Ids of bins or segments: indices that do not count from the end."""

import mlx.core as mx

from .._core.convert import MAX_LENGTH
from .._core.evaluate import evaluate
from .._core.types import Mode, StreamOrDevice
from .._dispatch.route import Route
from .._indexing.bounds import check_bounds
from .._indexing.parser import ParsedIndex


def size_to_hold(
    op: str,
    ids: mx.array,
    name: str,
    stream: StreamOrDevice,
    *,
    allows_negatives: bool = True,
) -> int:
    """One more than the greatest id. `name` is the argument that spares this."""
    if ids.size == 0:
        return 0
    # One pass finds both the size and any negative.
    checked = ids if allows_negatives else _unsigned(ids, stream)
    greatest = mx.max(checked, stream=stream)
    evaluate(
        op,
        [greatest],
        f"With no {name}, the size depends on the values",
        f"pass {name}",
    )
    size = int(greatest) + 1
    if size <= MAX_LENGTH:
        return max(size, 0)
    if not allows_negatives and (least := int(mx.min(ids, stream=stream))) < 0:
        raise ValueError(
            f"[{op}] Cannot count the negative value {least}. Correct it, or pass "
            f"{name} to drop it."
        )
    raise ValueError(
        f"[{op}] The value {size - 1} needs more than {MAX_LENGTH} rows, which is "
        f"MLX's limit. Correct it, or pass {name} to drop it."
    )


def route_to_bins(
    op: str, ids: mx.array, size: int, mode: Mode, stream: StreamOrDevice, *flags: bool
) -> Route:
    if mode == "clip":
        return Route(op, mx.maximum(ids, 0, stream=stream), mode, stream, *flags)
    if mode == "raise":
        check_bounds(op, ParsedIndex([ids], 0), (size,), stream, wraps=False)
    return Route(op, _unsigned(ids, stream), "drop", stream, *flags)


def _unsigned(ids: mx.array, stream: StreamOrDevice) -> mx.array:
    """A view in which a negative id is past the end of any axis."""
    if mx.issubdtype(ids.dtype, mx.unsignedinteger):
        return ids
    if ids.dtype == mx.int64:
        return ids.view(mx.uint64, stream=stream)
    return ids.astype(mx.int32, stream=stream).view(mx.uint32, stream=stream)
