"""The cases of `check` for calls that run partly on MLX's own ops.

Those ops have had faults in some releases. Each case is a kind of call that one broke.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import mlx.core as mx

from .._ops.at import at
from .._ops.onnx import scatter_nd
from .._ops.segments.functions import segment_mean, segment_softmax, segment_std
from .check_problem import Problem


@dataclass(frozen=True)
class CompositeCase:
    name: str
    call: Callable[[], mx.array]
    wanted: list[complex]

    def __str__(self) -> str:
        return self.name

    def problem(self) -> Problem:
        return Problem(self.call, self.wanted)


def _mean_case(dtype: mx.Dtype, is_batched: bool) -> CompositeCase:
    # Too large for a float32 to hold, and with means that are not whole.
    large = 2 ** (8 * dtype.size - 2) + 1
    rows = [[-1, -2], [large, large + 1], [-large, -large - 1]]

    def call() -> mx.array:
        data = mx.array(rows, dtype)
        if is_batched:
            return mx.vmap(lambda row: segment_mean(row, [0, 0], 1))(data)
        return segment_mean(data.flatten(), [0, 0, 1, 1, 2, 2], 3)

    name = f"segment_mean, int{8 * dtype.size}" + ", under vmap" * is_batched
    return CompositeCase(name, call, [sum(row) // 2 for row in rows])


def _jvp(function: Callable[..., mx.array], *pairs: list[list[float]]) -> mx.array:
    """Each pair is an argument and its tangent."""
    primals, tangents = ([mx.array(pair[n]) for pair in pairs] for n in (0, 1))
    return mx.jvp(function, primals, tangents)[1][0]


def _set_first(x: mx.array) -> mx.array:
    return at(x)[mx.array([True, False])].set(math.pi)


def _power(x: mx.array, exponents: mx.array) -> mx.array:
    return at(x)[[0]].power(exponents)


def _softmax_is_precise() -> mx.array:
    shares = segment_softmax(mx.array([0, 1], mx.float64), [0, 0], 1, stream=mx.cpu)
    first = cast(list[float], shares.tolist())[0]
    return mx.array([math.isclose(first, 1 / (1 + math.e), rel_tol=1e-14)])


COMPOSITE_CASES = [
    *(
        _mean_case(d, batched)
        for d in (mx.int32, mx.int64)
        for batched in (False, True)
    ),
    CompositeCase(
        "segment_mean, float32",
        lambda: segment_mean([2.0**127, 2.0**127, 1, 2, 6], [0, 0, 1, 1, 1], 2),
        [2.0**127, 3],
    ),
    CompositeCase(
        "jvp of a masked set",
        lambda: _jvp(_set_first, [[1.0, 2.0], [3.0, 4.0]]),
        [0, 4],
    ),
    CompositeCase(
        "jvp of segment_std",
        lambda: _jvp(lambda x: segment_std(x, [0, 0], 1), [[1.0, 3.0], [0.0, 2.0]]),
        [1],
    ),
    CompositeCase(
        "jvp of a power",
        lambda: mx.round(_jvp(_power, [[2.0], [5.0]], [[3.0], [7.0]])),
        [round(5 * 3 * 2**2 + 7 * 2**3 * math.log(2))],
    ),
    CompositeCase(
        "bitwise_xor of whole bools",
        lambda: at(mx.array([True, True, False]))[...].bitwise_xor(
            [True, False, False]
        ),
        [False, True, False],
    ),
    CompositeCase(
        "segment_softmax, float64 on the CPU",
        _softmax_is_precise,
        [True],
    ),
    CompositeCase(
        "scatter_nd, int64",
        lambda: scatter_nd(mx.zeros((2, 2), mx.int64), [[1, 0]], [2**40]),
        [0, 0, 2**40, 0],
    ),
]
