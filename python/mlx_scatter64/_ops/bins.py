"""The ids of `bincount` and the segment ops.

Unlike an index, a negative id does not count from the end. It is out of range.
"""

import mlx.core as mx

from .._core.evaluate import evaluate
from .._core.options import Options
from .._core.shapes import MAX_LENGTH
from .._core.types import StreamOrDevice
from .._indexing.bounds import check_bounds
from .._indexing.parser import ParsedIndex


def size_to_hold(
    ids: mx.array, name: str, options: Options, *, allows_negatives: bool = True
) -> int:
    """One more than the greatest id, for a user who did not pass the size as `name`."""
    if ids.size == 0:
        return 0
    op, stream = options.op, options.stream
    # As unsigned, a negative id is the greatest. So one pass finds that too.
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


def ids_to_index(ids: mx.array, size: int, options: Options) -> mx.array:
    """An index array with no negatives. This does the check of mode="raise"."""
    stream = options.stream
    if options.mode == "clip":
        return mx.maximum(ids, 0, stream=stream)
    if options.mode == "raise":
        check_bounds(ParsedIndex([ids]), (size,), options, wraps=False)
    return _unsigned(ids, stream)


def _unsigned(ids: mx.array, stream: StreamOrDevice) -> mx.array:
    """A view in which a negative id is past the end of any axis."""
    if mx.issubdtype(ids.dtype, mx.unsignedinteger):
        return ids
    if ids.dtype == mx.int64:
        return ids.view(mx.uint64, stream=stream)
    return ids.astype(mx.int32, stream=stream).view(mx.uint32, stream=stream)
