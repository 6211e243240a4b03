"""The calls of `check` that run partly on MLX's own ops.

Those ops have had faults in some releases, often only under a transform. Between them,
these calls use every op that the package does, which a test checks.
"""

import bisect
import math
import statistics
from collections.abc import Callable
from functools import reduce
from typing import Any

import mlx.core as mx

from ..._core import compat
from ..._core.dtypes import dtype_name
from ..._ops.argsort import argsort
from ..._ops.at import at
from ..._ops.atomics import atomic_xchg
from ..._ops.key_table import KeyTable
from ..._ops.keys import group, lookup
from ..._ops.onnx import scatter_nd
from ..._ops.repeat import repeat
from ..._ops.segments import functions as segments
from ..._ops.segments.grouped import Segments
from ..._ops.torch_scatter.functions import segment_mean_csr
from .problem import COMBINE
from .transforms import Composite, Vector
from .values import wrapped

_FLOAT32_ERROR = 1e-4
_IDS = (mx.int32, [0, 1, 0, 1, 1])
_FLOATS = (mx.float32, [1.5, -2.0, 0.25, 3.0, 0.5])
_POSITIVE = (mx.float32, [1.5, 0.75])
_COMPLEX = (mx.complex64, [1.25 + 0.5j, 0.25 - 1j, 0.5, 1 - 1j, 0.75j])
_COMPLEX_SLOTS = (mx.complex64, [1 + 1j, 0.625 - 1j])


def _large(dtype: mx.Dtype) -> tuple[mx.Dtype, Vector]:
    """Too large for a float32 to hold, and with means that are not whole."""
    large = 2 ** (8 * dtype.size - 2) + 1
    return dtype, [large, -large, large + 1, -large - 1, -2]


def _split(data: Vector, ids: list[int]) -> list[Vector]:
    """The values of segment 0, and those of segment 1."""
    return [[x for x, i in zip(data, ids, strict=True) if i == n] for n in (0, 1)]


def _repeated(data: Vector, counts: list[int]) -> Vector:
    return [x for x, count in zip(data, counts, strict=True) for _ in range(count)]


def _per_segment(statistic: Callable[[Vector], Any]) -> Callable[..., Vector]:
    return lambda data, ids: list(map(statistic, _split(data, ids)))


def _log_softmax(data: Vector, ids: list[int]) -> Vector:
    logs = list(map(_logsumexp, _split(data, ids)))
    return [x - logs[i] for x, i in zip(data, ids, strict=True)]


def _softmax(data: Vector, ids: list[int]) -> Vector:
    return list(map(math.exp, _log_softmax(data, ids)))


def _exchanged(values: mx.array) -> mx.array:
    """Each step reads some slots, and then overwrites them with the next value.

    The GPU needs several command buffers for them. A write that overtook its read
    would show in the greatest old value.
    """
    x, olds = mx.zeros(2**12, values.dtype), []
    for value in values:
        x, old = atomic_xchg(x, slice(2**10), value)
        olds.append(old)
    return mx.stack(olds).max(axis=1)


def _segment_op(
    name: str,
    formula: Callable[..., Vector],
    data: tuple[mx.Dtype, Vector] = _FLOATS,
    **options: Any,
) -> Composite:
    function = getattr(segments, f"segment_{name}")
    return Composite(
        f"segment_{name}, {dtype_name(data[0])}",
        lambda x, ids: function(x, ids, 2),
        formula,
        (data, _IDS),
        **options,
    )


def _fused(name: str, statistic: Callable[[Vector], Any]) -> Composite:
    function = getattr(segments, f"segment_{name}")
    indices = [1, 0, 0, 1, 1]

    def call(x: mx.array, weights: mx.array, ids: mx.array) -> Any:
        by_id = Segments.from_ids(ids, 2)
        return function(x, by_id, indices=indices, weights=weights, fill_value=0)

    def wanted(x: Vector, weights: Vector, ids: list[int]) -> Vector:
        entries = [x[i] * w for i, w in zip(indices, weights, strict=True)]
        return _per_segment(statistic)(entries, ids)

    arguments = _POSITIVE, _FLOATS, _IDS
    return Composite(f"fused {name}, float32", call, wanted, arguments, **_BOTH_DERIVED)


def _update(
    method: str,
    slots: tuple[mx.Dtype, Vector],
    updates: tuple[mx.Dtype, Vector],
    **options: Any,
) -> Composite:
    def wanted(x: Vector, values: Vector, ids: list[int]) -> Vector:
        pairs = zip(x, _split(values, ids), strict=True)
        if method == "power":
            return [slot ** math.prod(own) for slot, own in pairs]
        return [reduce(COMBINE[method], own, slot) for slot, own in pairs]

    return Composite(
        f"{method}, {dtype_name(slots[0])}",
        lambda x, values, ids: getattr(at(x)[ids], method)(values),
        wanted,
        (slots, updates, _IDS),
        **options,
    )


def _whole_array_updates(
    methods: list[str], dtype: mx.Dtype, *vectors: Vector, **options: Any
) -> Composite:
    """One after another, so that `mx.compile` fuses them."""

    def call(x: mx.array, updates: mx.array) -> mx.array:
        steps = [x]
        for method in methods:
            steps.append(getattr(at(steps[-1])[...], method)(updates))
        return mx.concatenate(steps)

    def wanted(x: Vector, updates: Vector) -> Vector:
        steps = [x]
        for method in methods:
            steps.append(wrapped([*map(COMBINE[method], steps[-1], updates)], dtype))
        return [value for step in steps for value in step]

    arguments = tuple((dtype, vector) for vector in vectors)
    name = f"whole-array updates, {dtype_name(dtype)}"
    return Composite(name, call, wanted, arguments, **options)


def _logsumexp(values: Vector) -> float:
    return math.log(sum(map(math.exp, values)))


def _floored_mean(values: Vector) -> Any:
    return sum(values) // len(values)


def _truncated_mean(values: Vector) -> Any:
    return abs(sum(values)) // len(values) * (-1 if sum(values) < 0 else 1)


def _variance_or_nan(values: Vector) -> Any:
    return statistics.variance(values) if len(values) > 1 else math.nan


def _with_bounds_checked(ids: mx.array, is_used: mx.array) -> mx.array:
    counts = segments.segment_sum(mx.ones_like(ids), ids)
    return at(counts)[ids * ids].add(1, mode="raise", where=is_used)


def _across_ranks(x: mx.array) -> mx.array:
    """Ops that a distributed call uses only when it has several ranks."""
    ranks = mx.stack([mx.floor(x).astype(mx.int64)] * 2)
    return mx.squeeze(mx.sum(mx.moveaxis(ranks, 0, 1), 1, keepdims=True), 1)


_DERIVED: dict[str, Any] = {"differentiated": 1, "tolerance": _FLOAT32_ERROR}
_BOTH_DERIVED: dict[str, Any] = _DERIVED | {"differentiated": 2}
_BITWISE = ["bitwise_xor", "bitwise_and", "bitwise_xor", "bitwise_or"]

COMPOSITES = [
    *(
        _segment_op("mean", _per_segment(_floored_mean), _large(dtype))
        for dtype in (mx.int32, mx.int64)
    ),
    _segment_op("mean", _per_segment(statistics.mean), (mx.float32, [2.0**127] * 5)),
    Composite(
        "segment_mean, large and small floats",
        lambda x: segments.segment_mean(x, [0, 1, 1, 1, 0], 2),
        lambda _: [2.0**127, 3],
        ((mx.float32, [2.0**127, 1, 2, 6, 2.0**127]),),
    ),
    _segment_op("std", _per_segment(statistics.pstdev), **_DERIVED),
    _segment_op("logsumexp", _per_segment(_logsumexp), **_DERIVED),
    _segment_op("softmax", _softmax, **_DERIVED),
    _segment_op("log_softmax", _log_softmax, **_DERIVED),
    _segment_op("softmax", _softmax, (mx.float64, _FLOATS[1]), tolerance=1e-14),
    _fused("mean", statistics.mean),
    _fused("max", max),
    _update("maximum", _POSITIVE, (mx.float32, [2, -2, 0.25, 3, 0.5]), **_BOTH_DERIVED),
    _update("divide", _COMPLEX_SLOTS, _COMPLEX, **_BOTH_DERIVED),
    _update("minimum", _COMPLEX_SLOTS, _COMPLEX, **_BOTH_DERIVED),
    _update("power", _POSITIVE, _FLOATS, **_BOTH_DERIVED),
    _update("power", _COMPLEX_SLOTS, _COMPLEX, **_BOTH_DERIVED),
    _update("power", (mx.int64, [3, -2]), (mx.int64, [5, 3, 2, 1, 2])),
    _whole_array_updates(
        ["add", "multiply", "minimum", "subtract", "maximum", *_BITWISE],
        mx.int64,
        [2**62 + 5, -3, 2**40],
        [2**33 + 1, -(2**35), 7],
    ),
    _whole_array_updates(_BITWISE, mx.bool_, [True, True, False], [True, False, False]),
    _whole_array_updates(
        ["add", "multiply", "subtract"],
        mx.float32,
        [1.5, -2],
        [0.5, 3],
        **_BOTH_DERIVED,
    ),
    Composite(
        "a masked set, float32",
        lambda x: at(x)[x > 1].set(math.pi),
        lambda x: [math.pi if value > 1 else value for value in x],
        (_FLOATS,),
        **_DERIVED,
    ),
    Composite(
        "segment_var with ddof, float32",
        lambda x: segments.segment_var(x, [0, 0, 0, 0, 1], 2, ddof=1),
        lambda x: [_variance_or_nan(x[:4]), _variance_or_nan(x[4:])],
        (_FLOATS,),
        tolerance=_FLOAT32_ERROR,
    ),
    Composite(
        "segment_argmax, mostly empty",
        lambda x, ids: segments.segment_argmax(x, ids, 2**16)[:3],
        lambda x, ids: [*(x.index(max(own)) for own in _split(x, ids)), -1],
        (_large(mx.int64), _IDS),
    ),
    Composite(
        "segment_mean_csr, int32",
        lambda x, ends: segment_mean_csr(x, mx.sort(ends)),
        lambda x, _: [_truncated_mean(x[1:3]), _truncated_mean(x[3:])],
        (_large(mx.int32), (mx.int32, [1, 3, 5])),
    ),
    Composite(
        "scatter_nd, int64",
        lambda x, ids: scatter_nd(mx.zeros((2, 2), x.dtype), [[1, 0], ids], x),
        lambda x, ids: [0, x[1], x[0], 0] if ids == [0, 1] else [0, 0, x[1], 0],
        ((mx.int64, [2**40, -1]), (mx.int32, [0, 1])),
    ),
    Composite(
        "the keys of group, and lookup",
        lambda keys, queries: lookup(group(keys, 3).keys, queries, fill_value=9),
        lambda keys, queries: [keys.index(q) if q in keys else 9 for q in queries],
        ((mx.int64, [2**40, -7, 2**40]), (mx.int32, [-7, 0])),
    ),
    Composite(
        "a KeyTable, with wider queries",
        lambda keys, queries: KeyTable.empty(mx.int32, 3).insert(keys)[0].find(queries),
        lambda keys, queries: [keys.index(q) if q in keys else -1 for q in queries],
        ((mx.int32, [4, -7, 4]), (mx.int64, [-7, 2**32 + 4, 4 - 2**32])),
    ),
    Composite(
        "lookup of unsigned rows",
        lambda keys, queries: lookup(keys.reshape(2, 2), queries.reshape(2, 2)),
        lambda keys, queries: [
            next((n // 2 for n in (0, 2) if keys[n : n + 2] == query), -1)
            for query in (queries[:2], queries[2:])
        ],
        ((mx.int64, [1, 2**40, 2**40, 3]), (mx.uint64, [2**40, 3, 2**40, 1])),
    ),
    Composite(
        "argsort of two columns",
        lambda a, b: argsort((a, b), (False, True)),
        lambda a, b: sorted(range(len(a)), key=lambda n: (a[n], -b[n])),
        (_IDS, _FLOATS),
    ),
    Composite(
        "repeat",
        lambda x, counts: repeat(x, counts, 4),
        lambda x, counts: [*_repeated(x, counts), 0],
        (_FLOATS, _IDS),
        differentiated=1,
        tolerance=_FLOAT32_ERROR,
    ),
    Composite(
        "repeat, by its counts and then by an int",
        lambda x, counts: repeat(repeat(x, counts), 2),
        lambda x, counts: _repeated(x, [2 * count for count in counts]),
        (_large(mx.int64), _IDS),
        can_be_traced=False,
    ),
    Composite(
        "a KeyTable that grows, with wider keys",
        lambda keys: KeyTable.empty(mx.int8, 1).insert(keys)[0].keys,  # type: ignore[arg-type, return-value]
        lambda keys: list(dict.fromkeys(keys)),
        ((mx.int64, [4, -7, 4]),),
        can_be_traced=False,
    ),
    Composite(
        "writes that follow reads, in place",
        _exchanged,
        lambda values: [0, *values[:-1]],
        ((mx.int64, [2**40 + n for n in range(70)]),),
        can_be_traced=False,
    ),
    Composite(
        "sizes and bounds from the values",
        _with_bounds_checked,
        lambda *_: [2, 2, 1],
        ((mx.int64, [0, 2, 1]), (mx.bool_, [True, False, True])),
        can_be_traced=False,
    ),
    Composite(
        "the keys of group, counted",
        lambda keys: group(keys).keys,  # type: ignore[arg-type, return-value]
        lambda keys: list(dict.fromkeys(keys)),
        ((mx.int64, [2**40, -7, 2**40]),),
        can_be_traced=False,
    ),
    Composite(
        "segment_max, with a fill",
        lambda x, ids: segments.segment_max(x, ids, 3, fill_value=-1),
        lambda x, ids: [*map(max, _split(x, ids)), -1],
        (_large(mx.int64), _IDS),
    ),
    Composite(
        "ops of the distributed calls",
        _across_ranks,
        lambda x: [2 * math.floor(value) for value in x],
        (_FLOATS,),
    ),
    Composite(
        "an op of the Keras patch",
        compat.searchsorted,
        lambda totals, values: [bisect.bisect_left(totals, v) for v in values],
        ((mx.int64, [1, 2**40, 2**40, 2**41]), (mx.int64, [2**40, 0, 2**40 + 1])),
        can_be_traced=False,
    ),
]
