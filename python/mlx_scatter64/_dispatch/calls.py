"""The ops that take a user's index, which all take one route to the extension.

An index here is anything that can stand between the brackets of `at(x)[...]`, or a
ParsedIndex. Updates and `where` are anything that users may pass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import mlx.core as mx

from .. import _ext
from .._core.convert import Converter
from .._core.memory import within_memory
from .._core.options import Options
from .._ext import Reduction
from .._indexing import masks
from .._indexing.bounds import check_bounds, unwrapped
from .._indexing.nonzero import masks_to_arrays
from .._indexing.parser import ParsedIndex, parse_index

# The operand, the index, the updates, the options and `where`.
Arguments: TypeAlias = tuple[mx.array, object, object, Options, object]


class _Op(NamedTuple):
    # It takes the operand, the index, the options, the updates, and any last argument.
    function: Callable[..., Any]
    # What errors call the updates and `where`.
    updates: str = "updates"
    where: str = "where"


_SCATTER = _Op(_ext.scatter)
_GATHER = _Op(_ext.gather, "fill_value")
_MEAN = _Op(_ext.scatter_mean)
_ATOMIC = _Op(_ext.atomic, "value", "mask")
_COMPARE_AND_SWAP = _Op(_ext.compare_and_swap, "value", "mask")


@dataclass(slots=True)
class _Call:
    op: _Op
    operand: mx.array
    brackets: object
    updates: object
    options: Options
    where: object
    # The reduction, or the expected values of a compare-and-swap.
    last: tuple[object, ...] = ()


def scatter(
    reduction: Reduction,
    operand: mx.array,
    index: object,
    updates: object,
    options: Options,
    where: object = None,
) -> mx.array:
    call = _Call(_SCATTER, operand, index, updates, options, where, (reduction,))
    return _run(call)[0]


def gather(
    operand: mx.array,
    index: object,
    fill_value: object,
    options: Options,
    where: object = None,
) -> mx.array:
    return _run(_Call(_GATHER, operand, index, fill_value, options, where))[0]


def mean(
    start: mx.array, index: ParsedIndex, updates: mx.array, options: Options
) -> mx.array:
    """With `include_self`, a slot's value in `start` is one of its terms."""
    return _run(_Call(_MEAN, start, index, updates, options, None))[0]


def atomic(reduction: Reduction, arguments: Arguments) -> tuple[mx.array, mx.array]:
    """Returns the result of the scatter, and the old value of each update."""
    result, old = _run(_Call(_ATOMIC, *arguments, (reduction,)))
    return result, old


def compare_and_swap(
    expected: object, arguments: Arguments
) -> tuple[mx.array, mx.array]:
    result, old = _run(_Call(_COMPARE_AND_SWAP, *arguments, (expected,)))
    return result, old


def resolved(
    operand: mx.array, index: object, updates: object, options: Options, where: object
) -> tuple[ParsedIndex, mx.array, Options]:
    """Checks a scatter's arguments, for an op that makes several calls with them.

    The index that it returns has no Mask, and holds `where`.
    """
    call = _Call(_SCATTER, operand, index, updates, options, where, (Reduction.SET,))
    parsed, values, _, options = _converted(call)
    # This scatter is built only to validate the arguments, and is never evaluated.
    scatter(Reduction.SET, operand, parsed, values, options)
    return parsed, values, options.without_raise()


def _run(call: _Call) -> Sequence[mx.array]:
    index, updates, last, options = _converted(call)
    operand = call.operand
    # `index` itself is kept, so that an error can name the index that the user passed.
    final = index if options.wraps_negatives else unwrapped(index, options)
    built = call.op.function(operand, final, options, updates, *last)
    outputs: Sequence[mx.array] = built if type(built) is tuple else (built,)
    if final is not index:
        given = operand, updates, *last, *index.arrays
        outputs = within_memory(options.op, outputs, *given)
    if options.mode == "raise":
        check_bounds(index, operand.shape, options)
    return outputs


def _converted(
    call: _Call,
) -> tuple[ParsedIndex, mx.array, tuple[object, ...], Options]:
    """The index, the updates, any last argument and the options for the extension."""
    op, operand = call.op, call.operand
    updates, last, options = call.updates, call.last, call.options
    index = parse_index(call.brackets, operand, options)
    if not isinstance(updates, mx.array):
        converter = Converter(op.updates, operand.dtype, options)
        updates = converter.array(
            updates, lambda like: _check_shapes(call, index, updates=like)
        )
    if op is _COMPARE_AND_SWAP:
        converter = Converter("expected", operand.dtype, options)
        expected = converter.array(
            last[0], lambda like: _check_shapes(call, index, expected=like)
        )
        last = (expected,)
    if call.where is not None:
        index.conditions.append(_checked_where(call, index))

    if index.has_masks:
        masks.check_masks(index, operand.shape, options)
        if op is _SCATTER and masks.can_stay_lazy(index, updates):
            updates, options = masks.mask_to_condition(index, updates, options)
        else:
            options = masks_to_arrays(index, options)
        index.has_masks = False
    return index, updates, last, options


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
            last=(expected,) if call.op is _COMPARE_AND_SWAP else call.last,
            options=options,
        )
    )


def _checked_where(call: _Call, index: ParsedIndex) -> mx.array:
    name = call.op.where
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
