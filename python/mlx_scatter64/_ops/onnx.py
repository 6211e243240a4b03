"""ONNX's ScatterElements and ScatterND."""

import mlx.core as mx

from .._core import compat
from .._core.arguments import as_array, as_integers, checked_axis
from .._core.convert import Converter
from .._core.float64 import reshape
from .._core.memory import within_memory
from .._core.options import Options, checked_flag, checked_options
from .._core.reductions import BY_NAME, checked_reduction, identity
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch.calls import mean, scatter
from .._ext import IndexedNewAxis, Reduction
from .._indexing.parser import WHOLE, Entry, ParsedIndex, along_axis

_REDUCTIONS = BY_NAME | {"mean": Reduction.ADD}


def scatter_elements(
    data: Values,
    indices: Values,
    updates: Values,
    axis: int = 0,
    reduction: str = "none",
    include_self: bool = True,
    *,
    mode: Mode = "drop",
    unique_indices: bool = False,
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Scatter single elements, with `indices` giving their coordinate along `axis`.

    On every other axis, an update keeps its own coordinate. For a matrix and `axis=1`,
    `updates[i, j]` goes to `data[i, indices[i, j]]`.

    Args:
        data: The array to start from.
        indices: Integers with as many axes as `data`. Only along `axis` may they be
            longer than `data` is. A 0-d array counts as a vector of one element.
        updates: Values in the shape of `indices`, or one scalar.
        axis: The axis that `indices` are for.
        reduction: "none" keeps the last update. An integer "mean" rounds down. The
            names of `at`'s methods work too, as do PyTorch's, such as "amax".
        include_self: Whether a slot's own value is reduced along with its updates.

    See `at` for the other arguments.

    Example:
        >>> scatter_elements([[9, 9]], [[0, 0]], [[1, 2]], 1, "max", False).tolist()
        [[2, 9]]
    """
    op = "scatter_elements"
    options = checked_options(
        op,
        stream=stream,
        mode=mode,
        unique_indices=unique_indices,
        deterministic=deterministic,
        has_fixed_shapes=True,
    )
    include_self = checked_flag(op, "include_self", include_self)
    given = as_array("data", data, options)
    operand = given if given.ndim else reshape(given, (1,), options)
    along = checked_axis(op, axis, operand.shape)
    index = as_integers("indices", indices, options)
    if index.ndim == 0 and operand.ndim == 1:
        index = reshape(index, (1,), options)
    if index.ndim != operand.ndim:
        raise ValueError(
            f"[{op}] Indices of shape {index.shape} do not have the rank of data of "
            f"shape {operand.shape}. Reshape them, or use scatter_add and its "
            "siblings to index whole slices."
        )
    values = _checked_updates(updates, index.shape, operand.dtype, options)
    parsed = along_axis(index, along)
    result = _reduce(reduction, operand, parsed, values, options, include_self)
    [result] = within_memory(op, [result], given, indices, values)
    return result if given.ndim else reshape(result, (), options)


def scatter_nd(
    data: Values,
    indices: Values,
    updates: Values,
    reduction: str = "none",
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
    options = checked_options(
        op,
        stream=stream,
        mode=mode,
        unique_indices=unique_indices,
        deterministic=deterministic,
        has_fixed_shapes=True,
    )
    operand = as_array("data", data, options)
    index = as_integers("indices", indices, options)
    if index.ndim == 0 or index.shape[-1] > operand.ndim:
        raise ValueError(
            f"[{op}] Indices of shape {index.shape} do not suit data of shape "
            f"{operand.shape}. Give them a last axis of at most {operand.ndim} "
            "coordinates."
        )
    positions, depth = index.shape[:-1], index.shape[-1]
    entries: list[Entry] = [WHOLE] * operand.ndim
    if depth:
        entries[:depth] = compat.unstack(index, axis=-1, stream=stream)
    else:
        # Each position selects the whole array, as row 0 of a new axis.
        entries.insert(0, IndexedNewAxis(mx.zeros(positions, mx.int32, stream=stream)))
    shape = positions + operand.shape[depth:]
    values = _checked_updates(updates, shape, operand.dtype, options)
    result = _reduce(reduction, operand, ParsedIndex(entries), values, options)
    return within_memory(op, [result], operand, index, values)[0]


def _checked_updates(
    updates: Values, shape: tuple[int, ...], dtype: mx.Dtype, options: Options
) -> mx.array:
    def checked(values: mx.array) -> mx.array:
        if values.shape not in (shape, ()):
            raise ValueError(
                f"[{options.op}] Updates of shape {values.shape} do not match the "
                f"indices. Give them shape {shape}, or pass one scalar."
            )
        return values

    return checked(Converter("updates", dtype, options).array(updates, checked))


def _reduce(
    name: str,
    data: mx.array,
    index: ParsedIndex,
    updates: mx.array,
    options: Options,
    include_self: bool = True,
) -> mx.array:
    reduction = checked_reduction(options.op, name, _REDUCTIONS)
    if not include_self and reduction != Reduction.SET:
        start = identity(reduction, data.dtype)
        data = scatter(Reduction.SET, data, index, start, options)
        options = options.without_raise()._replace(include_self=False)
    if name == "mean":
        return mean(data, index, updates, options)
    return scatter(reduction, data, index, updates, options)
