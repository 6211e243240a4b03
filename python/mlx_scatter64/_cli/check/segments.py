"""The cases of `check` for `Segments`, fused reads and the softmax."""

import itertools
import math
import random
from dataclasses import dataclass
from typing import Any

import mlx.core as mx

from ..._core.dtypes import dtype_name, is_integer
from ..._ops.segments import functions
from ..._ops.segments.grouped import Segments
from .problem import Problem

_ENTRIES, _SEGMENTS, _ROWS = 1500, 5, 7
_FLOAT32_ERROR = 1e-5


def _draw_ids(rng: random.Random) -> list[int]:
    """Some segments are long enough to be cut up, and some entries are dropped."""
    return rng.choices(range(-1, _SEGMENTS), [1, 20, 1, 9, 0.1, 3], k=_ENTRIES)


def _members(ids: list[int]) -> list[list[int]]:
    return [[e for e, i in enumerate(ids) if i == n] for n in range(_SEGMENTS)]


def _reduced(reduction: str, terms: list[int], dtype: mx.Dtype) -> float:
    if reduction == "max":
        return max(terms, default=-(2**63) if is_integer(dtype) else -math.inf)
    count = max(len(terms), 1) if reduction == "mean" else 1
    return sum(terms) // count if is_integer(dtype) else sum(terms) / count


@dataclass(frozen=True)
class FusedCase:
    """One line of `check`'s report. Its name seeds its random inputs."""

    reduction: str
    dtype: mx.Dtype
    width: int
    by_offsets: bool = False
    # "data" or "weights", for the gradient of the result's sum.
    gradient: str = ""

    def __str__(self) -> str:
        gradient = f", gradient in {self.gradient}" * bool(self.gradient)
        return (
            f"fused {self.reduction}, {dtype_name(self.dtype)} by {self.width}"
            f"{', CSR' * self.by_offsets}{gradient}"
        )

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        ids = sorted(_draw_ids(rng)) if self.by_offsets else _draw_ids(rng)
        offsets = [sum(i < n for i in ids) for n in range(_SEGMENTS + 1)]
        indices = rng.choices(range(_ROWS), k=_ENTRIES)
        weights = rng.choices([-1, 1, 2], k=_ENTRIES)
        scale = 2**40 + 1 if is_integer(self.dtype) else 1
        table = [
            [scale * rng.randint(-2, 2) for _ in range(self.width)]
            for _ in range(_ROWS)
        ]
        arrays = [mx.array(values, self.dtype) for values in (table, weights)]

        def call(data: mx.array, factors: mx.array) -> mx.array:
            by = (
                Segments.from_offsets(offsets)
                if self.by_offsets
                else Segments.from_ids(ids, _SEGMENTS)
            )
            function = getattr(functions, f"segment_{self.reduction}")
            result: mx.array = function(data, by, indices=indices, weights=factors)
            return result

        results = []
        slopes = {"data": [0.0] * _ROWS * self.width, "weights": [0.0] * _ENTRIES}
        for own, column in itertools.product(_members(ids), range(self.width)):
            terms = {e: table[indices[e]][column] * weights[e] for e in own}
            results.append(_reduced(self.reduction, [*terms.values()], self.dtype))
            if self.reduction == "max":
                own = [e for e in own if terms[e] == results[-1]]
            for e in own:
                share = 1 if self.reduction == "sum" else 1 / len(own)
                slopes["data"][indices[e] * self.width + column] += share * weights[e]
                slopes["weights"][e] += share * table[indices[e]][column]
        tolerance = 0 if is_integer(self.dtype) else _FLOAT32_ERROR
        if not self.gradient:
            return Problem(lambda: call(*arrays), results, tolerance=tolerance)
        ones, place = mx.ones((_SEGMENTS, self.width)), self.gradient == "weights"
        return Problem(
            lambda: mx.vjp(call, arrays, [ones])[1][place],
            slopes[self.gradient],
            tolerance=tolerance,
        )


@dataclass(frozen=True)
class SoftmaxCase:
    # Of plain ids. None stands for a Segments.
    id_dtype: mx.Dtype | None
    width: int = 1
    is_gradient: bool = False

    def __str__(self) -> str:
        ids = f"{dtype_name(self.id_dtype)} ids" if self.id_dtype else "Segments"
        return (
            f"softmax by {ids}, rows of {self.width}{', gradient' * self.is_gradient}"
        )

    def problem(self) -> Problem:
        rng, width = random.Random(str(self)), self.width
        ids = [_SEGMENTS if i < 0 else i for i in _draw_ids(rng)]
        # Such wide scores leave a few large shares, and many that are tiny.
        values = [round(rng.gauss(100, 9)) for _ in range(_ENTRIES * width)]
        wanted = [0.0] * len(values)
        for own, column in itertools.product(_members(ids), range(width)):
            places = [e * width + column for e in own]
            total = math.fsum(math.exp(values[p]) for p in places)
            shares = {p: math.exp(values[p]) / total for p in places}
            mean = math.fsum(share * values[p] for p, share in shares.items())
            for p, share in shares.items():
                wanted[p] = share * (values[p] - mean) if self.is_gradient else share
        x = mx.array(values, mx.float32).reshape(_ENTRIES, width)
        mx.eval(x)

        def call(x: mx.array) -> mx.array:
            by: Any = mx.array(ids, self.id_dtype or mx.int32)
            by = by if self.id_dtype else Segments.from_ids(by, _SEGMENTS)
            return functions.segment_softmax(x, by, _SEGMENTS)

        return Problem(
            lambda: mx.vjp(call, [x], [x])[1][0] if self.is_gradient else call(x),
            wanted,
            tolerance=_FLOAT32_ERROR,
        )


@dataclass(frozen=True)
class ArgmaxCase:
    dtype: mx.Dtype
    width: int

    def __str__(self) -> str:
        return f"argmax by Segments, {dtype_name(self.dtype)} by {self.width}"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        ids = _draw_ids(rng)
        rows = [rng.choices(range(-99, 99), k=self.width) for _ in ids]
        wanted = [
            -max([(rows[e][column], -e) for e in own], default=(0, 1))[1]
            for own, column in itertools.product(_members(ids), range(self.width))
        ]
        x = mx.array(rows, self.dtype)
        return Problem(
            lambda: functions.segment_argmax(x, Segments.from_ids(ids, _SEGMENTS)),
            wanted,
        )


@dataclass(frozen=True)
class OffsetCase:
    length: int

    def __str__(self) -> str:
        return f"Segments.from_offsets, {self.length} that may descend"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        offsets = [n + rng.randint(-99, 99) for n in range(self.length)]
        wanted = [*itertools.accumulate(offsets, max, initial=0)][1:]
        array = mx.array(offsets)
        return Problem(lambda: Segments.from_offsets(array).offsets, wanted)


SegmentCase = FusedCase | SoftmaxCase | ArgmaxCase | OffsetCase

SEGMENT_CASES: list[SegmentCase] = [
    *(
        FusedCase(reduction, dtype, width, by_offsets=width == 1)
        for reduction in ("sum", "mean", "max")
        for dtype in (mx.float32, mx.int64)
        for width in (1, 6)
    ),
    *(FusedCase("sum", mx.float16, width) for width in (1, 6)),
    *(FusedCase("max", mx.float32, width, True, "data") for width in (1, 6)),
    *(FusedCase(name, mx.float32, 70, gradient="weights") for name in ("sum", "max")),
    *(SoftmaxCase(dtype) for dtype in (mx.uint16, mx.int32, mx.int64)),
    SoftmaxCase(mx.int32, 16),
    *(SoftmaxCase(None, 3, is_gradient) for is_gradient in (False, True)),
    *(ArgmaxCase(dtype, width) for dtype in (mx.float32, mx.int64) for width in (1, 6)),
    *(OffsetCase(length) for length in (9000, 70_000)),
]
