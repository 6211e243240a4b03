"""How many threads a call on a CPU stream may use."""

import numbers
import os

from .. import _ext
from .._core.messages import describe

_VARIABLE = "MLX_SCATTER64_THREADS"
_LIMITS = range(1, 1025)
_REMEDY = f"an int from {_LIMITS[0]} to {_LIMITS[-1]}"


def set_thread_limit(limit: int) -> int:
    """Cap the threads of each CPU call that is evaluated from now on.

    No result depends on the limit. It starts as `MLX_SCATTER64_THREADS` if that is
    set, and otherwise as the number of cores, apart from a Mac's efficiency cores.

    Returns:
        The previous limit.
    """
    problem = f"[set_thread_limit] Cannot use {describe(limit)}. Pass {_REMEDY}."
    if not isinstance(limit, numbers.Integral) or isinstance(limit, bool):
        raise TypeError(problem)
    if int(limit) not in _LIMITS:
        raise ValueError(problem)
    return _ext.set_thread_limit(int(limit))


if _setting := os.environ.get(_VARIABLE):
    try:
        set_thread_limit(int(_setting))
    except ValueError:
        raise ValueError(
            f"[mlx_scatter64] {_VARIABLE} is {_setting!r}. Unset it, or use {_REMEDY}."
        ) from None
