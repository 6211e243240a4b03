"""The calls whose M1 instructions m1_counts.py counts, with their targets."""

from collections.abc import Iterator
from typing import NamedTuple

import mlx.core as mx
import numpy as np

from metalsim.bench import UPDATES
from mlx_scatter64._cli.bench.workloads import Pattern, format_count, make_workload
from mlx_scatter64._core.dtypes import dtype_name


class Limits(NamedTuple):
    """The most of each counter. Dispatches are per call, and the rest per update."""

    instructions: float
    device_atomics: float | None = None
    dispatches: int | None = None


class Call(NamedTuple):
    # A method of `at`, or "segment_sum", "atomic_add" or "sort".
    method: str
    pattern: Pattern
    limits: Limits | None = None
    dtype: mx.Dtype = mx.int64
    index_dtype: mx.Dtype = mx.int32
    updates: int = UPDATES
    # If set, sorted runs of this length replace the pattern's indices.
    run_length: int = 0
    # An option to turn on, or "sorted", which sorts the indices and promises nothing.
    flag: str = ""
    # If set, the updates have this narrower dtype.
    updates_dtype: mx.Dtype | None = None

    def __str__(self) -> str:
        parts = [str(self.pattern)]
        if self.run_length:
            parts = [f"sorted runs of {self.run_length}"]
        elif self.method == "sort":
            parts = ["random keys"]
        elif self.pattern.kind == "Zipf" and self.is_sorted:
            parts = [f"sorted {self.pattern}"]
        parts += [dtype_name(self.dtype)] * (self.dtype != mx.int64)
        if self.updates_dtype is not None:
            parts.append(f"{dtype_name(self.updates_dtype)} updates")
        parts += [f"{dtype_name(self.index_dtype)} indices"] * (
            self.index_dtype != mx.int32
        )
        parts += [f"{format_count(self.updates)} updates"] * (self.updates != UPDATES)
        parts += [f"`{option}`" for option in self.options]
        return f"`{self.method}`: {', '.join(parts)}"

    @property
    def is_sorted(self) -> bool:
        return self.flag.endswith("sorted")

    @property
    def options(self) -> dict[str, bool]:
        return {} if self.flag in ("", "sorted") else {self.flag: True}

    @property
    def is_float_sum(self) -> bool:
        is_sum = self.method in ("add", "segment_sum")
        return is_sum and mx.issubdtype(self.dtype, mx.floating)

    def arrays(self) -> tuple[mx.array, mx.array, mx.array]:
        """The operand, the indices and the updates."""
        pattern = self.pattern
        if self.run_length:
            pattern = pattern._replace(rows=-(-self.updates // self.run_length))
        work = make_workload(
            pattern, self.updates, self.method, self.dtype, self.index_dtype
        )
        index, rng = np.array(work.index), np.random.default_rng(0)
        if self.run_length:
            index = np.arange(self.updates) // self.run_length
        elif self.flag == "unique_indices":
            index = rng.permutation(pattern.rows)[: index.size]
        elif self.is_sorted:
            index = np.sort(index)
        if self.is_float_sum:
            # The work of a float sum depends on the bits of its terms.
            work.updates = mx.array(rng.normal(size=work.updates.shape), self.dtype)
        if self.updates_dtype is not None:
            work.updates = mx.array(np.array(work.updates), self.updates_dtype)
        if self.method == "segment_sum":
            work.x = mx.array(np.zeros_like(work.x), self.dtype)
        return work.x, mx.array(index, self.index_dtype), work.updates


def uniform(rows: int, width: int = 1) -> Pattern:
    return Pattern("uniform", rows, width)


UNIFORM, ZIPF = uniform(2**16), Pattern("Zipf", 2**20)
SMALL, ROWS = uniform(256), uniform(2**15, 64)
# Two round sizes, and two that are not.
SIZES = (2**18, 2**20, 300_007, 1_000_003)

# These are also counted for MLX's own kernel.
HEADLINES = [
    Call("add", UNIFORM, Limits(40, 2)),
    Call("add", UNIFORM, Limits(40, 2), updates=2**18),
    Call("add", SMALL, Limits(32, 0.1)),
    Call("add", uniform(1), Limits(40, 0.01)),
    Call("add", UNIFORM, Limits(48, 0.15), run_length=64),
    Call("add", UNIFORM, Limits(48, 0.15), run_length=60),
    Call("add", ZIPF, Limits(72, 1.1)),
    Call("add", ROWS, Limits(32, 2)),
    Call("add", uniform(2**15, 48), Limits(32, 2), updates=48 * 21_845),
    Call("add", uniform(2**14, 8), Limits(60, 2)),
    Call("maximum", uniform(2**14), Limits(80, 0.5)),
    Call("set", UNIFORM, Limits(80, 0.216)),
]


def sorted_sums(updates: int) -> Iterator[Call]:
    for flag, dtype, limits in [
        ("indices_are_sorted", mx.int64, Limits(50, dispatches=2)),
        ("sorted", mx.int64, Limits(70, dispatches=2)),
        ("indices_are_sorted", mx.float32, Limits(45, dispatches=3)),
    ]:
        call = Call("segment_sum", Pattern("Zipf", 2**16), limits, dtype)
        for length in (4, 16, 50, 64, 0):
            yield call._replace(updates=updates, run_length=length, flag=flag)


def other_targets(updates: int) -> Iterator[Call]:
    floats = Call("add", UNIFORM, Limits(70, dispatches=3), mx.float32)
    repeatable = floats._replace(limits=Limits(180, dispatches=6), flag="deterministic")
    distinct = Call("segment_sum", uniform(updates), Limits(30, dispatches=2))
    for call in [
        floats,
        floats._replace(method="segment_sum"),
        repeatable,
        repeatable._replace(method="segment_sum"),
        Call("sort", UNIFORM, Limits(650, dispatches=27)),
        Call("atomic_add", UNIFORM, Limits(260, dispatches=14)),
        distinct._replace(flag="unique_indices"),
    ]:
        yield call._replace(updates=updates)


WITH_TARGETS = [
    *(call for size in SIZES for call in sorted_sums(size)),
    *(call for size in SIZES for call in other_targets(size)),
    *(
        Call("segment_sum", UNIFORM, Limits(70, dispatches=2), updates=size)
        for size in (2**14, 15_001, 20_011)
    ),
    *(
        Call("add", uniform(2**14, width), Limits(60), updates=size // width * width)
        for width in (2, 3, 9, 15)
        for size in (2**18, 1_000_003)
    ),
]
# These have no targets. They show whether a gain holds for other sizes and dtypes.
VARIATIONS = [
    Call("add", uniform(70_001), updates=1_000_003),
    Call("add", uniform(300), updates=1_000_003),
    Call("add", uniform(4)),
    Call("add", UNIFORM, updates=2**18, run_length=60),
    Call("add", Pattern("sorted", 2**16)),
    Call("add", Pattern("sorted", 2**18)),
    Call("add", uniform(20_011, 50), updates=1_000_000),
    Call("add", uniform(2**15, 16)),
    Call("add", Pattern("sorted", 2**10, 64)),
    Call("add", uniform(16, 64)),
    Call("add", UNIFORM, index_dtype=mx.int64),
    Call("add", ZIPF, index_dtype=mx.int64),
    Call("add", uniform(2**14), index_dtype=mx.int16),
    Call("subtract", UNIFORM),
    Call("bitwise_xor", UNIFORM),
    Call("multiply", UNIFORM),
    Call("add", UNIFORM, dtype=mx.int32),
    Call("add", UNIFORM, dtype=mx.int8),
    Call("add", UNIFORM, dtype=mx.float32, updates=2**16, flag="unique_indices"),
    Call("multiply", SMALL, dtype=mx.float32, updates=2**16),
    Call("multiply", SMALL, dtype=mx.float16, updates=2**16),
    Call("add", UNIFORM, updates_dtype=mx.int32),
    Call("set", ROWS),
    Call("get", UNIFORM),
    Call("get", ROWS),
    Call("atomic_add", uniform(2**20)),
    Call("atomic_add", Pattern("Zipf", 2**16)),
    *(Call("add", p, dtype=mx.float32) for p in (SMALL, ZIPF, ROWS)),
    Call("add", ROWS, dtype=mx.float32, flag="deterministic"),
    *(Call("add", p, dtype=mx.float16) for p in (UNIFORM, ROWS)),
    *(
        Call("add", p, dtype=mx.float64)
        for p in (UNIFORM, SMALL, uniform(1), ZIPF, ROWS)
    ),
    Call("add", UNIFORM, dtype=mx.float64, run_length=64),
]
