"""Evaluates arrays for the few calls whose shapes or errors depend on values."""

import mlx.core as mx

from .memory import within_memory


def evaluate(
    op: str, arrays: list[mx.array], sources: list[mx.array], need: str, remedy: str
) -> None:
    """Evaluates `arrays`, which the call has computed from `sources`.

    `need` and `remedy` explain the error that MLX raises for a traced array.
    """
    within_memory(op, arrays, *sources)
    try:
        mx.eval(arrays)
    except ValueError as error:
        raise ValueError(
            f"[{op}] {need}, but evaluation failed: {error} "
            f"Inside mx.compile or mx.vmap, {remedy}."
        ) from error
