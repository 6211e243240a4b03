"""One index and its options, for a function that is several canonical calls."""

import functools
import math
from typing import NamedTuple

import mlx.core as mx

from .._core.convert import Converter, is_integer
from .._core.float64 import rearranged
from .._core.types import Mode, StreamOrDevice
from .._ext import Reduction
from .calls import canonical_call


def identity(reduction: Reduction, dtype: mx.Dtype) -> complex:
    """The value that any update replaces."""
    if reduction == Reduction.MULTIPLY:
        return 1
    if reduction == Reduction.AND and mx.issubdtype(dtype, mx.signedinteger):
        return -1
    if reduction not in (Reduction.MAXIMUM, Reduction.MINIMUM, Reduction.AND):
        return 0
    is_least = reduction == Reduction.MAXIMUM
    if dtype == mx.bool_:
        return not is_least
    if is_integer(dtype):
        return mx.iinfo(dtype).min if is_least else mx.iinfo(dtype).max
    extreme = -math.inf if is_least else math.inf
    return complex(extreme, extreme) if dtype == mx.complex64 else extreme


class Route(NamedTuple):
    op: str
    destination: object
    mode: Mode
    stream: StreamOrDevice
    unique_indices: bool = False
    indices_are_sorted: bool = False
    deterministic: bool = False
    omits_operand: bool = False

    def call(
        self,
        reduction: Reduction | None,
        operand: mx.array,
        updates: object,
        where: mx.array | None = None,
    ) -> mx.array:
        return canonical_call(
            self.op, reduction, operand, self.destination, updates, self.mode, where,
            self.unique_indices, self.indices_are_sorted, self.deterministic,
            self.stream, is_shape_bound=True, omits_operand=self.omits_operand,
        )  # fmt: skip

    def checked(self) -> "Route":
        """For the calls after the first, which need not evaluate the indices again."""
        return self._replace(mode="drop") if self.mode == "raise" else self

    def filled(
        self, shape: tuple[int, ...], value: complex, dtype: mx.Dtype
    ) -> mx.array:
        """A broadcast, so that the scatter's own copy is the one pass that fills."""
        scalar = Converter(self.op, "a fill", dtype, self.stream).array(value)
        spread = functools.partial(mx.broadcast_to, shape=shape, stream=self.stream)
        return rearranged(self.op, spread, [scalar], dtype, self.stream)
