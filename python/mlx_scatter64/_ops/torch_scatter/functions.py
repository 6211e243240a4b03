"""torch_scatter's public functions, with its names, arguments and defaults."""

import sys
from collections.abc import Callable

import mlx.core as mx

from ..._core.messages import describe
from ..._core.options import checked_flag
from ..._core.reductions import BY_NAME, checked_reduction
from ..._core.types import StreamOrDevice, Values
from ..._ext import Reduction
from ..segments import softmax
from . import reductions
from .arguments import Call, by_coo, by_csr, by_index, gather_by_coo, gather_by_csr
from .signatures import like_coo, like_csr, like_scatter


def _sum(call: Call) -> mx.array:
    return call.finish(reductions.combine(Reduction.ADD, call))


def _product(call: Call) -> mx.array:
    return call.finish(reductions.combine(Reduction.MULTIPLY, call))


def _floored_mean(call: Call) -> mx.array:
    return call.finish(reductions.floored_mean(call))


def _truncated_mean(call: Call) -> mx.array:
    return call.finish(reductions.truncated_mean(call))


def _min(call: Call) -> tuple[mx.array, mx.array]:
    values, arg = call.checked(*reductions.extremum(Reduction.MINIMUM, call))
    return call.write(values), arg


def _max(call: Call) -> tuple[mx.array, mx.array]:
    values, arg = call.checked(*reductions.extremum(Reduction.MAXIMUM, call))
    return call.write(values), arg


def _gather(call: Call) -> mx.array:
    """A row that is in no segment keeps what `out` held."""
    if_dropped = 0 if call.start is None else call.start
    return call.finish(call.grouping.spread(call.src, if_dropped))


def _by_name(
    functions: dict[Reduction, Callable[[Call], mx.array]],
) -> dict[str, Callable[[Call], mx.array]]:
    return {name: functions[r] for name, r in BY_NAME.items() if r in functions}


_SEGMENT_REDUCTIONS = {"mean": _truncated_mean} | _by_name(
    {
        Reduction.ADD: _sum,
        Reduction.MINIMUM: lambda call: _min(call)[0],
        Reduction.MAXIMUM: lambda call: _max(call)[0],
    }
)
_SCATTER_REDUCTIONS = {
    **_SEGMENT_REDUCTIONS,
    **_by_name({Reduction.MULTIPLY: _product}),
    "mean": _floored_mean,
}


def scatter(
    src: Values,
    index: Values,
    dim: int = -1,
    out: mx.array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Reduce the values of `src` that have the same `index`, along the axis `dim`.

    Args:
        src: The values.
        index: Each value's segment. A vector lies along `dim`. Any other shape is
            matched to the first axes of `src`, and broadcast. A value whose index is
            negative or too large is dropped.
        dim: The axis to reduce along.
        out: An array that the result starts from. **It is changed**, and returned.
        dim_size: The number of segments, if there is no `out`. By default `index` is
            evaluated, and it is one more than the greatest.
        reduce: "sum" or "add", "mul", "mean", "min" or "max".
        stream: The stream or device to run on. By default, MLX's default.

    Example:
        >>> scatter([[1, 2], [4, 8], [16, 32]], [0, 2, 0], dim=0).tolist()
        [[17, 34], [0, 0], [4, 8]]
    """
    run = checked_reduction("scatter", reduce, _SCATTER_REDUCTIONS)
    return run(by_index("scatter", src, index, dim, out, dim_size, stream))


def segment_coo(
    src: Values,
    index: Values,
    out: mx.array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Like `scatter`, with the last axis of `index` as `dim`. It has no "mul".

    Example:
        >>> segment_coo([1, 2, 4], [0, 0, 2], reduce="max").tolist()
        [2, 0, 4]
    """
    run = checked_reduction("segment_coo", reduce, _SEGMENT_REDUCTIONS)
    return run(by_coo("segment_coo", src, index, out, dim_size, stream))


def segment_csr(
    src: Values,
    indptr: Values,
    out: mx.array | None = None,
    reduce: str = "sum",
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Like `segment_coo`, but segment k is the rows `indptr[k]` to `indptr[k + 1] - 1`.

    `out` is overwritten. A pointer past either end of `src` counts as that end, and
    one that descends counts as the greatest before it.

    Example:
        >>> segment_csr([1, 2, 4], [0, 2, 2, 3]).tolist()
        [3, 0, 4]
    """
    run = checked_reduction("segment_csr", reduce, _SEGMENT_REDUCTIONS)
    return run(by_csr("segment_csr", src, indptr, out, stream))


@like_scatter
def scatter_sum(call: Call) -> mx.array:
    """The sum of each segment, or 0 if it is empty."""
    return _sum(call)


@like_scatter
def scatter_add(call: Call) -> mx.array:
    """The sum of each segment, or 0 if it is empty."""
    return _sum(call)


@like_scatter
def scatter_mul(call: Call) -> mx.array:
    """The product of each segment, or 1 if it is empty."""
    return _product(call)


@like_scatter
def scatter_mean(call: Call) -> mx.array:
    """The mean of each segment, or 0 if it is empty. Integers round down."""
    return _floored_mean(call)


@like_scatter
def scatter_min(call: Call) -> tuple[mx.array, mx.array]:
    """`(minimum, first row with it)`, or `(0, rows of src)` for an empty segment."""
    return _min(call)


@like_scatter
def scatter_max(call: Call) -> tuple[mx.array, mx.array]:
    """`(maximum, first row with it)`, or `(0, rows of src)` for an empty segment."""
    return _max(call)


@like_coo
def segment_sum_coo(call: Call) -> mx.array:
    """The sum of each segment, or 0 if it is empty."""
    return _sum(call)


@like_coo
def segment_add_coo(call: Call) -> mx.array:
    """The sum of each segment, or 0 if it is empty."""
    return _sum(call)


@like_coo
def segment_mean_coo(call: Call) -> mx.array:
    """The mean of each segment, or 0 if it is empty. Integers round toward 0."""
    return _truncated_mean(call)


@like_coo
def segment_min_coo(call: Call) -> tuple[mx.array, mx.array]:
    """`(minimum, first row with it)`, or `(0, rows of src)` for an empty segment."""
    return _min(call)


@like_coo
def segment_max_coo(call: Call) -> tuple[mx.array, mx.array]:
    """`(maximum, first row with it)`, or `(0, rows of src)` for an empty segment."""
    return _max(call)


@like_csr
def segment_sum_csr(call: Call) -> mx.array:
    """The sum of each segment, or 0 if it is empty."""
    return _sum(call)


@like_csr
def segment_add_csr(call: Call) -> mx.array:
    """The sum of each segment, or 0 if it is empty."""
    return _sum(call)


@like_csr
def segment_mean_csr(call: Call) -> mx.array:
    """The mean of each segment, or 0 if it is empty. Integers round toward 0."""
    return _truncated_mean(call)


@like_csr
def segment_min_csr(call: Call) -> tuple[mx.array, mx.array]:
    """`(minimum, first row with it)`, or `(0, rows of src)` for an empty segment."""
    return _min(call)


@like_csr
def segment_max_csr(call: Call) -> tuple[mx.array, mx.array]:
    """`(maximum, first row with it)`, or `(0, rows of src)` for an empty segment."""
    return _max(call)


def gather_coo(
    src: Values,
    index: Values,
    out: mx.array | None = None,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Give each row its segment's row of `src`. The segments are as in `segment_coo`.

    Example:
        >>> gather_coo([5, 6, 7], [0, 0, 2]).tolist()
        [5, 5, 7]
    """
    return _gather(gather_by_coo("gather_coo", src, index, out, stream))


def gather_csr(
    src: Values,
    indptr: Values,
    out: mx.array | None = None,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Give each row its segment's row of `src`. The segments are as in `segment_csr`.

    With no `out`, the pointers are evaluated, and the greatest is the number of rows.

    Example:
        >>> gather_csr([5, 6, 7], [0, 2, 2, 3]).tolist()
        [5, 5, 7]
    """
    return _gather(gather_by_csr("gather_csr", src, indptr, out, stream))


def scatter_std(
    src: Values,
    index: Values,
    dim: int = -1,
    out: mx.array | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """The standard deviation of each segment, or 0 if it has fewer than two values.

    With `unbiased`, the divisor for n values is n - 1. See `scatter` for the rest.
    """
    op = "scatter_std"
    call = by_index(op, src, index, dim, out, dim_size, stream)
    return call.finish(reductions.std(call, checked_flag(op, "unbiased", unbiased)))


def scatter_logsumexp(
    src: Values,
    index: Values,
    dim: int = -1,
    out: mx.array | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """`log(sum(exp(x)))` of each segment, or 0 if it is empty.

    `eps` is added to the sum, once that is scaled so that its largest term is 1. See
    `scatter` for the other arguments.
    """
    op = "scatter_logsumexp"
    call = by_index(op, src, index, dim, out, dim_size, stream)
    return call.finish(reductions.logsumexp(call, _checked_eps(op, eps)))


def scatter_softmax(
    src: Values,
    index: Values,
    dim: int = -1,
    dim_size: int | None = None,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """The softmax within each segment, in the shape of `src`. See `scatter`."""
    call = by_index("scatter_softmax", src, index, dim, None, dim_size, stream)
    reductions.check_floats(call)
    return call.finish(softmax.softmax(call.src, call.grouping))


def scatter_log_softmax(
    src: Values,
    index: Values,
    dim: int = -1,
    eps: float = 1e-12,
    dim_size: int | None = None,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """The logarithm of `scatter_softmax`. `eps` is as in `scatter_logsumexp`."""
    op = "scatter_log_softmax"
    call = by_index(op, src, index, dim, None, dim_size, stream)
    reductions.check_floats(call)
    eps = _checked_eps(op, eps)
    return call.finish(softmax.log_softmax(call.src, call.grouping, eps))


def _checked_eps(op: str, eps: object) -> float:
    if not isinstance(eps, int | float) or not 0 <= eps <= sys.float_info.max:
        raise ValueError(
            f"[{op}] Cannot use {describe(eps)} as eps. Pass a float that is 0 or more."
        )
    return float(eps)
