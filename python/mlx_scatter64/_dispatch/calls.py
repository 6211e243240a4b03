"""The kinds of call, which all take one route to the extension.

An index here is anything that can stand between the brackets of `at(x)[...]`, or a
ParsedIndex. Updates and `where` are anything that users may pass.
"""

from dataclasses import dataclass, replace

import mlx.core as mx

from .. import _ext
from .._core.convert import Converter
from .._core.memory import within_memory
from .._core.options import Options
from .._ext import CallKind, Reduction
from .._indexing import masks
from .._indexing.bounds import check_bounds, unwrapped
from .._indexing.nonzero import masks_to_arrays
from .._indexing.parser import ParsedIndex, parse_index

# What errors call the updates and the `where` of each kind of call.
_ARGUMENT_NAMES = {
    CallKind.GATHER: ("fill_value", "where"),
    CallKind.SCATTER: ("updates", "where"),
    CallKind.ATOMIC: ("value", "mask"),
    CallKind.COMPARE_AND_SWAP: ("value", "mask"),
}


@dataclass(slots=True)
class _Call:
    kind: CallKind
    reduction: Reduction
    operand: mx.array
    brackets: object
    updates: object
    options: Options
    where: object
    # The expected values of a compare-and-swap, or the counts of a float mean.
    extra: object = None


def scatter(
    reduction: Reduction,
    operand: mx.array,
    index: object,
    updates: object,
    options: Options,
    where: object = None,
) -> mx.array:
    kind = CallKind.SCATTER
    return _run(_Call(kind, reduction, operand, index, updates, options, where))[0]


def gather(
    operand: mx.array,
    index: object,
    fill_value: object,
    options: Options,
    where: object = None,
) -> mx.array:
    kind, copy = CallKind.GATHER, Reduction.SET
    return _run(_Call(kind, copy, operand, index, fill_value, options, where))[0]


def find_ties(
    operand: mx.array, index: ParsedIndex, updates: mx.array, options: Options
) -> mx.array:
    """Whether each update is kept, and equals its slot. A NaN equals any other."""
    kind, copy = CallKind.TIES, Reduction.SET
    return _run(_Call(kind, copy, operand, index, updates, options, None))[0]


def atomic(
    reduction: Reduction,
    operand: mx.array,
    index: object,
    updates: object,
    options: Options,
    where: object = None,
) -> tuple[mx.array, mx.array]:
    """Returns the result of the scatter, and the old value of each update."""
    kind = CallKind.ATOMIC
    result, old = _run(_Call(kind, reduction, operand, index, updates, options, where))
    return result, old


def compare_and_swap(
    operand: mx.array,
    index: object,
    expected: object,
    updates: object,
    options: Options,
    where: object = None,
) -> tuple[mx.array, mx.array]:
    kind, swap = CallKind.COMPARE_AND_SWAP, Reduction.SET
    call = _Call(kind, swap, operand, index, updates, options, where, expected)
    result, old = _run(call)
    return result, old


def softmax_on_cpu(
    shifts: mx.array, index: ParsedIndex, x: mx.array, options: Options
) -> tuple[mx.array, mx.array]:
    """Returns the two outputs that CallKind::Softmax describes."""
    kind, add = CallKind.SOFTMAX, Reduction.ADD
    sums, terms = _run(_Call(kind, add, shifts, index, x, options, None))
    return sums, terms


def arg_extremum_on_cpu(
    reduction: Reduction,
    no_rows: mx.array,
    index: ParsedIndex,
    x: mx.array,
    options: Options,
    where: mx.array | None,
) -> mx.array:
    """Returns the numbers that CallKind::ArgMaximum describes."""
    is_maximum = reduction == Reduction.MAXIMUM
    kind = CallKind.ARG_MAXIMUM if is_maximum else CallKind.ARG_MINIMUM
    return _run(_Call(kind, Reduction.MINIMUM, no_rows, index, x, options, where))[0]


def integer_mean_on_cpu(
    start: mx.array, index: ParsedIndex, updates: mx.array, options: Options
) -> mx.array:
    """Returns the means that CallKind::IntegerMean describes."""
    kind, add = CallKind.INTEGER_MEAN, Reduction.ADD
    return _run(_Call(kind, add, start, index, updates, options, None))[0]


def float_mean(
    start: mx.array,
    index: ParsedIndex,
    updates: mx.array,
    counts: mx.array,
    options: Options,
) -> mx.array:
    """Returns the means that CallKind::FloatMean describes."""
    kind, add = CallKind.FLOAT_MEAN, Reduction.ADD
    return _run(_Call(kind, add, start, index, updates, options, None, counts))[0]


def resolved(
    operand: mx.array, index: object, updates: object, options: Options, where: object
) -> tuple[ParsedIndex, mx.array, Options]:
    """Checks a scatter's arguments, for an op that makes several calls with them.

    The index that it returns has no Mask, and holds `where`.
    """
    call = _Call(
        CallKind.SCATTER, Reduction.SET, operand, index, updates, options, where
    )
    parsed, values, _, options = _converted(call)
    # This scatter is built only to validate the arguments, and is never evaluated.
    scatter(Reduction.SET, operand, parsed, values, options)
    return parsed, values, options.without_raise()


def _run(call: _Call) -> list[mx.array]:
    index, updates, extra, options = _converted(call)
    kind, operand = call.kind, call.operand
    # `index` itself is kept, so that an error can name the index that the user passed.
    final = index if options.wraps_negatives else unwrapped(index, options)
    outputs = _ext.build_call(
        kind, call.reduction, operand, final, updates, extra, options
    )
    if final is not index:
        outputs = within_memory(
            options.op, outputs, operand, updates, extra, *index.arrays
        )
    if options.mode == "raise":
        check_bounds(index, operand.shape, options)
    return outputs


def _converted(call: _Call) -> tuple[ParsedIndex, mx.array, mx.array | None, Options]:
    """The index, the updates, any extra input and the options for the extension."""
    kind, operand = call.kind, call.operand
    updates, extra, options = call.updates, call.extra, call.options
    index = parse_index(call.brackets, operand, options)

    if not isinstance(updates, mx.array):
        converter = Converter(_ARGUMENT_NAMES[kind][0], operand.dtype, options)
        updates = converter.array(
            updates, lambda like: _check_shapes(call, index, updates=like)
        )
    if kind is CallKind.COMPARE_AND_SWAP:
        converter = Converter("expected", operand.dtype, options)
        extra = converter.array(
            extra, lambda like: _check_shapes(call, index, expected=like)
        )
    if call.where is not None:
        index.conditions.append(_checked_where(call, index))

    if index.has_masks:
        masks.check_masks(index, operand.shape, options)
        if kind is CallKind.SCATTER and masks.can_stay_lazy(index, updates):
            updates, options = masks.mask_to_condition(index, updates, options)
        else:
            options = masks_to_arrays(index, options)
        index.has_masks = False
    return index, updates, extra if isinstance(extra, mx.array) else None, options


def _check_shapes(
    call: _Call,
    index: ParsedIndex,
    *,
    updates: object = 0,
    where: object = None,
    expected: object = 0,
) -> None:
    """Tries the call with a placeholder for one argument, and scalars for the rest."""
    options = call.options.without_raise()
    _run(
        replace(
            call,
            brackets=index,
            updates=updates,
            where=where,
            extra=expected if call.kind is CallKind.COMPARE_AND_SWAP else call.extra,
            options=options,
        )
    )


def _checked_where(call: _Call, index: ParsedIndex) -> mx.array:
    name = _ARGUMENT_NAMES.get(call.kind, _ARGUMENT_NAMES[CallKind.SCATTER])[1]
    converter = Converter(name, None, call.options)
    where = converter.array(
        call.where, lambda like: _check_shapes(call, index, where=like)
    )
    if where.dtype != mx.bool_:
        raise TypeError(
            f"[{call.options.op}] {name} must hold bools, not {where.dtype}. "
            "Pass a comparison, or cast it with astype(mx.bool_)."
        )
    return where
