"""Evaluates arrays for the few calls whose shapes or errors depend on values."""

import mlx.core as mx


def evaluate(op: str, arrays: list[mx.array], need: str, remedy: str) -> None:
    """`need` and `remedy` explain the error that MLX raises for a traced array."""
    try:
        mx.eval(arrays)
    except ValueError as error:
        raise ValueError(
            f"[{op}] {need}, but evaluation failed: {error} "
            f"Inside mx.compile or mx.vmap, {remedy}."
        ) from error
