"""Python's view of the table in kernels/shared/reduction_table.h."""

import functools
from collections.abc import Mapping
from typing import TypeVar, cast

import mlx.core as mx

from .._ext import Reduction
from .messages import describe

_T = TypeVar("_T")

BY_METHOD = {reduction.method: reduction for reduction in Reduction}
# "add", "mul", "max" and "min", as ONNX and Keras have them.
BY_SHORT_NAME = {r.short_name: r for r in Reduction if r.short_name}
# Every name that a `reduction` argument takes. The last are ONNX's and PyTorch's.
BY_NAME = {
    **BY_METHOD,
    **BY_SHORT_NAME,
    "none": Reduction.SET,
    "sum": Reduction.ADD,
    "prod": Reduction.MULTIPLY,
    "amax": Reduction.MAXIMUM,
    "amin": Reduction.MINIMUM,
}


@functools.cache
def identity(reduction: Reduction, dtype: mx.Dtype) -> complex:
    """What a slot starts from if only its updates are to count."""
    return cast(complex, reduction.identity(dtype).item())


def checked_reduction(op: str, name: object, known: Mapping[str, _T]) -> _T:
    if not isinstance(name, str) or name not in known:
        raise ValueError(
            f"[{op}] Unknown reduction: {describe(name)}. Use one of "
            f"{', '.join(map(repr, known))}."
        )
    return known[name]
