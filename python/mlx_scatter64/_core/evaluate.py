"""For the few kinds of call that need a value before they can return."""

import mlx.core as mx


def evaluate(op: str, arrays: list[mx.array], need: str, remedy: str) -> None:
    try:
        mx.eval(arrays)
    except ValueError as error:
        raise ValueError(
            f"[{op}] {need}, but evaluation failed: {error} "
            f"Inside mx.compile or mx.vmap, {remedy}."
        ) from error
