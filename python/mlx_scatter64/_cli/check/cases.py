"""The list of cases that `check` runs, which between them use every kind of kernel."""

import itertools
from collections.abc import Iterator

import mlx.core as mx

from .composites import COMPOSITES
from .keys import SEARCH_CASES, SearchCase
from .layouts import (
    FEW_COLLISIONS,
    FIVE_INDICES,
    HASHED,
    HASHED_ROWS,
    INNER_LOOPS,
    KERNEL_PATHS,
    ONE_ROW,
    SMALL_OUTPUT,
    SORTED,
    UNIQUE,
    UNIQUE_PATHS,
)
from .problem import COMBINE, Case
from .segments import SEGMENT_CASES, SegmentCase
from .sorts import SORT_CASES, RepeatCase, SortCase
from .sums import COUNT_CASES, CountCase
from .transforms import CompositeCase
from .values import EXACT_COMPLEX

AnyCase = (
    Case | CountCase | SearchCase | SortCase | RepeatCase | SegmentCase | CompositeCase
)

# A method and two dtypes, which alternate over the layouts of KERNEL_PATHS. A 32-bit
# element is updated with its own atomics, while smaller elements share a 32-bit word.
_NARROW_CASES = [
    ("add", mx.int16, mx.uint32),
    ("subtract", mx.int32, mx.int8),
    ("multiply", mx.uint16, mx.int32),
    ("bitwise_and", mx.uint32, mx.int32),
    ("bitwise_or", mx.int32, mx.uint32),
    ("bitwise_xor", mx.uint8, mx.int16),
    ("minimum", mx.int32, mx.uint32),
    ("maximum", mx.bfloat16, mx.float32),
    ("add", mx.bfloat16, mx.float16),
    ("divide", mx.float32, mx.float32),
    ("set", mx.int8, mx.uint16),
]


def cases() -> Iterator[AnyCase]:
    for method in (*(m for m in COMBINE if m != "divide"), "get"):
        # int64 and uint64 give the same bits, except in a comparison.
        for dtype in [mx.int64] + [mx.uint64] * (method in ("maximum", "minimum")):
            yield from (Case(method, dtype, layout) for layout in KERNEL_PATHS)
    yield from (Case("add", mx.int64, layout) for layout in (*INNER_LOOPS, SORTED))
    yield Case("add", mx.uint64, FIVE_INDICES)
    # Its result ends inside a word.
    yield Case("add", mx.int8, SMALL_OUTPUT)
    yield from (Case(method, mx.int64, HASHED) for method in ("multiply", "set"))
    for method, *dtypes in _NARROW_CASES:
        for dtype, layout in zip(itertools.cycle(dtypes), KERNEL_PATHS):
            yield Case(method, dtype, layout)
    tied = (mx.int64, mx.float32, mx.int8, mx.float64)
    yield from map(Case, itertools.repeat("ties"), tied, KERNEL_PATHS)
    atomic = (mx.int64, mx.uint64, mx.int32)
    yield from map(Case, itertools.repeat("atomic_add"), atomic, KERNEL_PATHS)
    yield Case("atomic_cas", mx.uint32, SMALL_OUTPUT)
    yield Case("divide", mx.float16, ONE_ROW)
    yield from (Case("minimum", mx.int64, layout) for layout in UNIQUE_PATHS)
    yield from (Case("add", dtype, UNIQUE) for dtype in (mx.int64, mx.float32))
    for dtype, narrower in [(mx.int64, mx.int32), (mx.int32, mx.int8)]:
        for layout in KERNEL_PATHS:
            yield Case("add", dtype, layout, updates_dtype=narrower)
        yield Case("multiply", dtype, SMALL_OUTPUT, updates_dtype=narrower)
    for layout in KERNEL_PATHS:
        yield from (Case("add", t, layout) for t in (mx.float32, mx.float64))
        yield Case("subtract", mx.float16, layout)
        yield Case("add", mx.float32, layout, deterministic=True)
    for layout in (FEW_COLLISIONS, SORTED):
        yield Case("subtract", mx.float32, layout)
    yield from COUNT_CASES
    yield from (Case("add", dtype, HASHED_ROWS) for dtype in (mx.float16, mx.float64))
    for method in ("add", "divide"):
        yield Case(method, mx.float64, SMALL_OUTPUT, updates_dtype=mx.float32)
    yield from (
        Case("maximum", mx.float64, layout, updates_dtype=mx.float32)
        for layout in KERNEL_PATHS
    )
    yield Case("subtract", mx.float64, UNIQUE)
    yield Case("multiply", mx.float64, FEW_COLLISIONS)
    yield Case("multiply", mx.float64, ONE_ROW)
    yield Case("divide", mx.float64, UNIQUE)
    for method in EXACT_COMPLEX:
        yield Case(method, mx.complex64, SMALL_OUTPUT)
    for dtype in (mx.float16, mx.bfloat16, mx.float32):
        yield Case("divide", dtype, SMALL_OUTPUT, deterministic=True)
    yield from SEARCH_CASES
    yield from SORT_CASES
    yield from SEGMENT_CASES
    for composite in COMPOSITES:
        yield from composite.cases()
