"""How much of MLX's memory a call takes, and whether it reuses a buffer."""

import mlx.core as mx
import numpy as np


def address_of(a):
    """Evaluates `a`, and waits until MLX has let go of it."""
    mx.eval(a)
    mx.synchronize()
    return np.array(a, copy=False).ctypes.data


def peak_bytes(function, *arguments):
    """The most that the call holds at once, and the size of its result."""
    mx.eval([a for a in arguments if isinstance(a, mx.array)])
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    result = function(*arguments)
    mx.eval(result)
    return mx.get_peak_memory() - before, result.nbytes
