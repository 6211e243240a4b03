"""Overrides for ops that take indices.

A 64-bit index must not wrap around to a valid one, or read outside the array.
"""

from typing import Any

import mlx.core as mx
import numpy as np

from ...._core.options import Options
from ... import take
from ..backend import (
    CORE,
    EMBEDDING,
    MATH,
    NN,
    NUMPY,
    TREE,
    is_64_bit_int,
    mlx_would_stall,
    to_tensor,
)
from ..registry import Function

_map_leaves = TREE.function("map_structure")


def _clipped(indices: mx.array, length: int) -> mx.array:
    """Clips `indices` into [-length, length)."""
    least = max(-length, mx.iinfo(indices.dtype).min)
    return mx.clip(indices, least, max(length - 1, 0))


def _as_int32(indices: Any) -> Any:
    """Narrows 64-bit indices for an op that would cast them to int32.

    A plain cast could wrap an index that is out of range into range, so this saturates.
    """

    def saturated(x: Any) -> Any:
        # NumPy values stay in NumPy, as `slice` may need to read them under mx.compile.
        if isinstance(x, np.generic | np.ndarray) and x.dtype in (np.int64, np.uint64):
            return np.clip(x, -(2**31), 2**31 - 1).astype(np.int32)
        if is_64_bit_int(getattr(x, "value", x)):
            return _clipped(to_tensor(x), 2**31).astype(mx.int32)
        return x

    return _map_leaves(saturated, indices)


def _take_with(
    original: Function, ours: Function, x: Any, indices: Any, axis: int | None
) -> Any:
    x, indices = to_tensor(x), to_tensor(indices)
    if is_64_bit_int(indices) and (axis is None or -x.ndim <= axis < x.ndim):
        indices = _clipped(indices, x.size if axis is None else x.shape[axis])
    result = original(x, indices, axis)
    if not mlx_would_stall(x.dtype, indices.size):
        return result
    # That sum is the gradient of MLX's gather. So the original only checks the
    # arguments, and is never evaluated.
    options = Options("keras.ops.take", mode="clip")
    return ours(x, mx.stop_gradient(indices), axis, options)


@NUMPY.override("take")
def _take(original: Function, x: Any, indices: Any, axis: int | None = None) -> Any:
    return _take_with(original, take.take, x, indices, axis)


@NUMPY.override("take_along_axis")
def _take_along_axis(
    original: Function, x: Any, indices: Any, axis: int | None = None
) -> Any:
    return _take_with(original, take.take_along_axis, x, indices, axis)


@EMBEDDING.override("call")
def _embed(original: Function, self: Any, inputs: Any) -> Any:
    """The layer means to keep int64, but compares MLX's dtype with a string."""
    if is_64_bit_int(getattr(inputs, "value", inputs)):
        inputs = _clipped(to_tensor(inputs), self.input_dim)
    return original(self, inputs)


@NN.override("ctc_loss")
def _ctc_loss(
    original: Function,
    target: Any,
    output: Any,
    target_length: Any,
    output_length: Any,
    mask_index: int = 0,
) -> Any:
    target, *lengths = (
        _as_int32(to_tensor(a)) for a in (target, target_length, output_length)
    )
    return original(target, output, *lengths, mask_index)


@NN.override("ctc_decode")
def _ctc_decode(
    original: Function, inputs: Any, sequence_lengths: Any, *args: Any, **kwargs: Any
) -> Any:
    return original(inputs, _as_int32(to_tensor(sequence_lengths)), *args, **kwargs)


@MATH.override("in_top_k")
def _in_top_k(original: Function, targets: Any, predictions: Any, k: int) -> Any:
    targets, predictions = to_tensor(targets), to_tensor(predictions)
    if not is_64_bit_int(targets):
        return original(targets, predictions, k)
    in_range = _clipped(targets, predictions.shape[-1])
    return mx.logical_and(original(in_range, predictions, k), in_range == targets)


@NN.override("one_hot")
def _one_hot(original: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    return original(_as_int32(to_tensor(x)), *args, **kwargs)


@NN.override("sparse_categorical_crossentropy")
def _crossentropy(original: Function, target: Any, *args: Any, **kwargs: Any) -> Any:
    return original(_as_int32(to_tensor(target)), *args, **kwargs)


@CORE.override("slice", "slice_update")
def _slice(
    original: Function, inputs: Any, start_indices: Any, *args: Any, **kwargs: Any
) -> Any:
    return original(inputs, _as_int32(start_indices), *args, **kwargs)


@CORE.override("switch")
def _switch(original: Function, index: Any, *args: Any, **kwargs: Any) -> Any:
    return original(_as_int32(index), *args, **kwargs)
