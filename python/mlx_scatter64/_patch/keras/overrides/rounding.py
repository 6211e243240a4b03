"""Overrides that raise where an op would silently round 64-bit integers.

Keras gives these ops an integer result, but MLX can compute them only in float32.
"""

import inspect
from typing import Any

import mlx.core as mx

from ..backend import CORE, IMAGE, NUMPY, is_64_bit_int, to_tensor
from ..registry import Function, KerasModule

# When a step raises this ValueError, keras-mlx's trainer reruns it without mx.compile.
_untraceable_error = CORE.function("UnboundedLoopError")
_FLOAT32_EXACT_LIMIT = 2**24


def require_exact_in_float32(op: str, x: mx.array) -> None:
    """Raises if `x` holds a 64-bit integer that float32 may round."""
    if not is_64_bit_int(x) or x.size == 0:
        return
    remedy = "Use float32 if rounding is fine."
    try:
        extreme = max(int(x.min()), int(x.max()), key=abs)
    except ValueError:
        raise _untraceable_error(
            f"[keras.ops.{op}] Cannot check under mx.compile or mx.vmap that these "
            f"{x.dtype} values survive float32. {remedy}"
        ) from None
    if abs(extreme) > _FLOAT32_EXACT_LIMIT:
        raise ValueError(
            f"[keras.ops.{op}] Cannot keep every bit of {extreme}: MLX can do this "
            f"only in float32, which is exact up to 2**24. {remedy}"
        )


@IMAGE.override(
    "affine_transform",
    "perspective_transform",
    "resize",
    "rgb_to_grayscale",
    "scale_and_translate",
)
def _image_op(original: Function, *args: Any, **kwargs: Any) -> Any:
    result = original(*args, **kwargs)
    if is_64_bit_int(result):
        call = inspect.signature(original).bind(*args, **kwargs)
        interpolation = call.arguments.get("interpolation", call.arguments.get("order"))
        if interpolation not in ("nearest", 0):
            require_exact_in_float32(
                f"image.{original.__name__}", to_tensor(call.args[0])
            )
    return result


@IMAGE.override("map_coordinates")
def _map_coordinates(
    original: Function,
    inputs: Any,
    coordinates: Any,
    order: int,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
) -> Any:
    """The original casts coordinates to int32, so they are brought near the image."""

    def nearby(coordinate: mx.array, size: int) -> mx.array:
        if not is_64_bit_int(coordinate):
            return coordinate
        periods = {"wrap": size, "mirror": 2 * size - 2, "reflect": 2 * size}
        if fill_mode in periods:
            return coordinate % max(periods[fill_mode], 1)
        return mx.clip(coordinate, max(-1, mx.iinfo(coordinate.dtype).min), size)

    inputs, coordinates = to_tensor(inputs), [to_tensor(c) for c in coordinates]
    if len(coordinates) == inputs.ndim:
        coordinates = list(map(nearby, coordinates, inputs.shape))
    return _image_op(original, inputs, coordinates, order, fill_mode, fill_value)


@KerasModule("keras.src.ops.image").override("_reconstruct_overlapping_patches")
def _reconstruct_patches(
    original: Function, patches: Any, *args: Any, **kwargs: Any
) -> Any:
    require_exact_in_float32("image.reconstruct_patches", to_tensor(patches))
    return original(patches, *args, **kwargs)


@NUMPY.override("geomspace")
def _geomspace(
    original: Function, start: Any, stop: Any, *args: Any, **kwargs: Any
) -> Any:
    result = original(start, stop, *args, **kwargs)
    require_exact_in_float32("geomspace", result)
    return result
