import enum
from collections.abc import Sequence

import mlx.core as mx

from ._types import StreamOrDevice

class Reduction(enum.Enum):
    SET = 0
    ADD = 1
    SUBTRACT = 2
    MULTIPLY = 3
    MAXIMUM = 4
    MINIMUM = 5
    AND = 6
    OR = 7
    XOR = 8

class MetalKernel:
    @property
    def name(self) -> str: ...
    def build(self) -> None: ...

def scatter(
    op: str,
    operand: mx.array,
    indices: Sequence[mx.array],
    updates: mx.array,
    reduction: Reduction,
    clip: bool,
    axes: Sequence[int],
    index_dim: int,
    stream: StreamOrDevice,
    /,
) -> mx.array: ...
def metal_plan(result: mx.array, /) -> str: ...
def metal_kernels() -> list[MetalKernel]: ...
