"""ONNX's ScatterElements and ScatterND."""

import math
from typing import Literal, TypeAlias

import mlx.core as mx

from .._core.arguments import as_data, as_integers, checked_axis, checked_reduction
from .._core.convert import Converter
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch.calls import check_flag, check_options
from .._dispatch.route import Route, identity
from .._ext import Reduction
from .._indexing.parser import PAIRED, WHOLE, Entry, ParsedIndex
from .mean import mean

_Name: TypeAlias = Literal["none", "add", "mul", "max", "min", "mean"]
_REDUCTIONS = {
    "none": Reduction.SET,
    "add": Reduction.ADD,
    "mul": Reduction.MULTIPLY,
    "max": Reduction.MAXIMUM,
    "min": Reduction.MINIMUM,
    "mean": Reduction.ADD,
}


def scatter_elements(
    data: Values,
    indices: Values,
    updates: Values,
    axis: int = 0,
    reduction: _Name = "none",
    include_self: bool = True,
    *,
    mode: Mode = "drop",
    unique_indices: bool = False,
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Send each update to its own position, but along `axis` to its index.

    Args:
        data: The array to start from.
        indices: Integers with the rank of `data`, and no longer on any other axis.
        updates: Values in the shape of `indices`, or one scalar.
        axis: The axis that `indices` are for.
        reduction: "none" keeps the last update. An integer "mean" rounds down.
        include_self: Whether a slot's own value is reduced along with its updates.

    See `at` for the other arguments.

    Example:
        >>> scatter_elements([[9, 9]], [[0, 0]], [[1, 2]], 1, "max", False).tolist()
        [[2, 9]]
    """
    op = "scatter_elements"
    check_options(op, mode, stream)
    check_flag(op, "include_self", include_self)
    operand = as_data(op, "data", data, stream)
    along = checked_axis(op, axis, operand.shape)
    index = as_integers(op, "indices", indices, stream)
    if index.ndim != operand.ndim:
        raise ValueError(
            f"[{op}] Indices of shape {index.shape} do not have the rank of data of "
            f"shape {operand.shape}. Reshape them, or use scatter_add and its "
            "siblings to index whole slices."
        )
    entries: list[Entry] = [PAIRED] * operand.ndim
    entries[along] = index
    route = Route(
        op, ParsedIndex(entries, 0), mode, stream, unique_indices, False, deterministic
    )
    values = _checked_updates(route, operand, updates, index.shape)
    return _reduce(
        route,
        reduction,
        operand,
        values,
        operand.ndim,
        bool(include_self),
        index.shape[along],
    )


def scatter_nd(
    data: Values,
    indices: Values,
    updates: Values,
    reduction: _Name = "none",
    *,
    mode: Mode = "drop",
    unique_indices: bool = False,
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Update the elements or slices whose coordinates are the last axis of `indices`.

    With k coordinates, `updates` has the shape `indices.shape[:-1] + data.shape[k:]`,
    or is one scalar. See `scatter_elements` for the other arguments.

    Example:
        >>> scatter_nd([[1, 2], [3, 4]], [[1, 0], [1, 0]], [10, 20], "add").tolist()
        [[1, 2], [33, 4]]
    """
    op = "scatter_nd"
    check_options(op, mode, stream)
    operand = as_data(op, "data", data, stream)
    index = as_integers(op, "indices", indices, stream)
    if index.ndim == 0 or index.shape[-1] > operand.ndim:
        raise ValueError(
            f"[{op}] Indices of shape {index.shape} do not suit data of shape "
            f"{operand.shape}. Give them a last axis of at most {operand.ndim} "
            "coordinates."
        )
    positions, depth = index.shape[:-1], index.shape[-1]
    entries: list[Entry] = [WHOLE] * operand.ndim
    if depth:
        entries[:depth] = mx.unstack(index, axis=-1, stream=stream)
    else:
        # Each position selects the whole array, as row 0 of a new axis.
        entries.insert(0, (mx.zeros(positions, mx.int32, stream=stream),))
    route = Route(
        op, ParsedIndex(entries, 0), mode, stream, unique_indices, False, deterministic
    )
    shape = positions + operand.shape[depth:]
    values = _checked_updates(route, operand, updates, shape)
    return _reduce(route, reduction, operand, values, depth, True, math.prod(positions))


def _checked_updates(
    route: Route, data: mx.array, updates: Values, shape: tuple[int, ...]
) -> mx.array:
    def checked(values: mx.array) -> mx.array:
        if values.shape not in (shape, ()):
            raise ValueError(
                f"[{route.op}] Updates of shape {values.shape} do not match the "
                f"indices. Give them shape {shape}, or pass one scalar."
            )
        return values

    converter = Converter(route.op, "updates", data.dtype, route.stream)
    return checked(converter.array(updates, checked))


def _reduce(
    route: Route,
    name: _Name,
    data: mx.array,
    updates: mx.array,
    axes: int,
    include_self: bool,
    most_updates: int,
) -> mx.array:
    reduction = checked_reduction(route.op, name, _REDUCTIONS)
    if not include_self and reduction != Reduction.SET:
        data = route.call(Reduction.SET, data, identity(reduction, data.dtype))
        route = route.checked()._replace(omits_operand=True)
    if name == "mean":
        return mean(route, data, updates, axes, include_self, most_updates)
    return route.call(reduction, data, updates)
