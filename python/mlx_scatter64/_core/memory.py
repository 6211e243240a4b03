"""Rejects a call that would run out of memory in MLX's own ops, which then crash."""

from collections.abc import Sequence

import mlx.core as mx

from .. import _ext


def within_memory(
    op: str, results: Sequence[mx.array], *arguments: object
) -> list[mx.array]:
    """Raises unless there is memory for every array between `arguments` and `results`.

    Use the arrays that it returns. Under `mx.vmap` they check again, for the batch.
    Any argument that is not an `mx.array` is ignored.
    """
    given = [argument for argument in arguments if isinstance(argument, mx.array)]
    return _ext.within_memory(op, list(results), given)
