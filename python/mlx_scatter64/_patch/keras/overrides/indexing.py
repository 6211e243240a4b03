"""Ops that take 64-bit indices, which must neither wrap nor read stray memory."""

from typing import Any

import mlx.core as mx
import numpy as np

from ..backend import CORE, MATH, NN, NUMPY, TREE, Stock, is_wide, tensor

_map_leaves = TREE.helper("map_structure")


def _clipped(indices: mx.array, length: int) -> mx.array:
    """Into [-length, length)."""
    least = max(-length, mx.iinfo(indices.dtype).min)
    return mx.clip(indices, least, max(length - 1, 0))


def _as_int32(indices: Any) -> Any:
    """For ops that cast to int32: what was out of range has to stay so."""

    def saturated(x: Any) -> Any:
        # On the host if it is there, as `slice` may need its value under a trace.
        if isinstance(x, np.generic | np.ndarray) and x.dtype in (np.int64, np.uint64):
            return np.clip(x, -(2**31), 2**31 - 1).astype(np.int32)
        if is_wide(getattr(x, "value", x)):
            return _clipped(tensor(x), 2**31).astype(mx.int32)
        return x

    return _map_leaves(saturated, indices)


@NUMPY.mends("take", "take_along_axis")
def _take(stock: Stock, x: Any, indices: Any, axis: int | None = None) -> Any:
    x, indices = tensor(x), tensor(indices)
    if is_wide(indices) and (axis is None or -x.ndim <= axis < x.ndim):
        indices = _clipped(indices, x.size if axis is None else x.shape[axis])
    return stock(x, indices, axis)


@MATH.mends("in_top_k")
def _in_top_k(stock: Stock, targets: Any, predictions: Any, k: int) -> Any:
    targets, predictions = tensor(targets), tensor(predictions)
    if not is_wide(targets):
        return stock(targets, predictions, k)
    in_range = _clipped(targets, predictions.shape[-1])
    return mx.logical_and(stock(in_range, predictions, k), in_range == targets)


@NN.mends("one_hot")
def _one_hot(stock: Stock, x: Any, *args: Any, **kwargs: Any) -> Any:
    return stock(_as_int32(tensor(x)), *args, **kwargs)


@NN.mends("sparse_categorical_crossentropy")
def _crossentropy(stock: Stock, target: Any, *args: Any, **kwargs: Any) -> Any:
    return stock(_as_int32(tensor(target)), *args, **kwargs)


@CORE.mends("slice", "slice_update")
def _slice(
    stock: Stock, inputs: Any, start_indices: Any, *args: Any, **kwargs: Any
) -> Any:
    return stock(inputs, _as_int32(start_indices), *args, **kwargs)


@CORE.mends("switch")
def _switch(stock: Stock, index: Any, *args: Any, **kwargs: Any) -> Any:
    return stock(_as_int32(index), *args, **kwargs)
