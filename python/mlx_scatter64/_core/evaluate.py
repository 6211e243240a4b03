"""Evaluates arrays for the few calls whose shapes or errors depend on values."""

import mlx.core as mx

from .. import _ext
from .memory import within_memory


def is_traced(array: mx.array) -> bool:
    """Whether mx.compile or mx.vmap traces it. Inside mx.grad, this evaluates it."""
    if not _ext.is_tracing():
        return False
    try:
        mx.eval(array)
    except ValueError:
        return True
    return False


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
