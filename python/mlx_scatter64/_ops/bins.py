"""The ids of `bincount` and the segment ops.

Unlike an index, a negative id does not count from the end. It is out of range.
"""

import mlx.core as mx

from .._core.evaluate import evaluate
from .._core.options import Options
from .._core.shapes import MAX_LENGTH
from .._ext import greatest
from .._indexing.bounds import as_unsigned, check_bounds, without_negatives
from .._indexing.parser import ParsedIndex


def size_to_hold(
    ids: mx.array, name: str, options: Options, *, allows_negatives: bool = True
) -> int:
    """One more than the greatest id, for a user who did not pass the size as `name`."""
    if ids.size == 0:
        return 0
    op, stream = options.op, options.stream
    # As unsigned, a negative id is the greatest. So one pass finds that too.
    checked = ids if allows_negatives else as_unsigned(ids, stream)
    highest = greatest(op, checked, stream)
    evaluate(
        op,
        [highest],
        [ids],
        f"With no {name}, the size depends on the values",
        f"pass {name}",
    )
    size = int(highest) + 1
    if size <= MAX_LENGTH:
        return max(size, 0)
    if not allows_negatives and (least := int(mx.min(ids, stream=stream))) < 0:
        raise ValueError(
            f"[{op}] Cannot count the negative value {least}. Correct it, or pass "
            f"{name} to drop it."
        )
    raise ValueError(
        f"[{op}] The value {size - 1} needs more than {MAX_LENGTH} rows, which is "
        "MLX's limit. For sparse ids such as hashes, number them first with "
        "mlx_scatter64.group, and pass the ids that it returns."
    )


def ids_to_index(ids: mx.array, size: int, options: Options) -> mx.array:
    """An index array with no negatives. This does the check of mode="raise"."""
    if options.mode == "raise":
        strict = options._replace(wraps_negatives=False)
        check_bounds(ParsedIndex([ids]), (size,), strict)
    return without_negatives(ids, options)
