"""The seeded inputs that the benchmarks share. Values span all 64 bits."""

from collections.abc import Iterator
from dataclasses import dataclass

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray


@dataclass
class Workload:
    name: str
    x: NDArray[np.int64]
    index: NDArray[np.int32]
    updates: NDArray[np.int64]

    def on_mlx(self) -> tuple[mx.array, mx.array, mx.array]:
        return mx.array(self.x), mx.array(self.index), mx.array(self.updates)

    def with_numpy(self) -> NDArray[np.int64]:
        result = self.x.copy()
        np.add.at(result, self.index, self.updates)
        return result


def workloads(count: int, *, large: bool) -> Iterator[Workload]:
    """Workloads of `count` updates. `large` adds one that outgrows any cache."""
    rng = np.random.default_rng(0)

    def make(name: str, index: NDArray[np.int64], *shape: int) -> Workload:
        x, updates = (
            rng.integers(-(2**63), 2**63, size)
            for size in (shape, (len(index), *shape[1:]))
        )
        return Workload(name, x, index.astype(np.int32), updates)

    yield make("uniform, 2^16 slots", rng.integers(0, 2**16, count), 2**16)
    yield make("uniform, 256 slots", rng.integers(0, 256, count), 256)
    yield make("one slot", np.zeros(count, np.int64), 1)
    yield make("one slot of 2^16", np.zeros(count, np.int64), 2**16)
    yield make("sorted, 2^16 slots", np.sort(rng.integers(0, 2**16, count)), 2**16)
    yield make("Zipf(1.2), 2^20 slots", (rng.zipf(1.2, count) - 1) % 2**20, 2**20)
    yield make("rows of 64, 2^15 rows", rng.integers(0, 2**15, count // 64), 2**15, 64)
    if large:
        yield make("uniform, 2^24 slots", rng.integers(0, 2**24, count), 2**24)
