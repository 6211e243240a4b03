import enum
from collections.abc import Sequence

import mlx.core as mx

from ._core.types import StreamOrDevice
from ._indexing.parser import Entry

class Reduction(enum.Enum):
    SET = 0
    ADD = 1
    SUBTRACT = 2
    MULTIPLY = 3
    DIVIDE = 4
    MAXIMUM = 5
    MINIMUM = 6
    AND = 7
    OR = 8
    XOR = 9

class Strategy(enum.Enum):
    PRIVATIZED = 1
    PLAIN = 2
    COMBINED = 3
    CACHED = 4
    SAMPLED = 5
    ROWS = 6
    WALK = 7
    SERIAL = 8
    SLICED = 9
    PARTITIONED = 10

class Index:
    """See IndexSpec in spec.h. Entries are those of _index.py, with no Mask."""

    def __init__(
        self,
        entries: list[Entry],
        index_dim: int,
        masks: Sequence[mx.array],
        clip: bool,
        is_unique: bool,
        is_sorted: bool,
        is_shape_bound: bool,
        is_deterministic: bool,
        omits_operand: bool,
        /,
    ) -> None: ...

class MetalKernel:
    @property
    def name(self) -> str: ...
    def build(self) -> None: ...

def scatter(
    op: str,
    operand: mx.array,
    index: Index,
    updates: mx.array,
    reduction: Reduction,
    stream: StreamOrDevice,
    /,
) -> mx.array: ...
def gather(
    op: str, operand: mx.array, index: Index, fill: mx.array, stream: StreamOrDevice, /
) -> mx.array: ...
def atomic(
    op: str,
    operand: mx.array,
    index: Index,
    updates: mx.array,
    reduction: Reduction,
    stream: StreamOrDevice,
    /,
) -> list[mx.array]: ...
def compare_and_swap(
    op: str,
    operand: mx.array,
    index: Index,
    expected: mx.array,
    updates: mx.array,
    stream: StreamOrDevice,
    /,
) -> list[mx.array]: ...
def metal_header() -> str: ...
def checked_stream(op: str, stream: StreamOrDevice, /) -> mx.Stream: ...
def check_memory(op: str, what: str, size_in_bytes: float, /) -> None: ...
def float64_bits(op: str, a: mx.array, gpu: mx.Stream, /) -> mx.array: ...
def float64_of_bits(op: str, bits: mx.array, /) -> mx.array: ...
def thread_limit() -> int: ...
def set_thread_limit(limit: int, /) -> int: ...
def strategy_of(result: mx.array, /) -> Strategy | None: ...
def possible_strategies(result: mx.array, /) -> list[Strategy]: ...
def with_strategy(result: mx.array, strategy: Strategy, /) -> mx.array: ...
def metal_plan(result: mx.array, /) -> str: ...
def metal_kernels() -> list[MetalKernel]: ...
