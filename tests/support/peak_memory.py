"""How much of MLX's memory a call takes."""

import mlx.core as mx


def peak_bytes(function, *arguments):
    """The most that the call holds at once, and the size of its result."""
    mx.eval([a for a in arguments if isinstance(a, mx.array)])
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    result = function(*arguments)
    mx.eval(result)
    return mx.get_peak_memory() - before, result.nbytes
