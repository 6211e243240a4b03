"""Ops that MLX can do only in float32, though Keras gives them an integer result."""

import inspect
from typing import Any

import mlx.core as mx

from ..backend import CORE, IMAGE, NUMPY, Module, Stock, is_wide, tensor

# keras-mlx's trainer answers this ValueError by running the step without mx.compile.
_untraceable = CORE.helper("UnboundedLoopError")
_LAST_EXACT = 2**24


def refuse_rounding(op: str, x: mx.array) -> None:
    if not is_wide(x) or x.size == 0:
        return
    remedy = "Use float32 if rounding is fine."
    try:
        extreme = max(int(x.min()), int(x.max()), key=abs)
    except ValueError:
        raise _untraceable(
            f"[keras.ops.{op}] Cannot check under mx.compile or mx.vmap that these "
            f"{x.dtype} values survive float32. {remedy}"
        ) from None
    if abs(extreme) > _LAST_EXACT:
        raise ValueError(
            f"[keras.ops.{op}] Cannot keep every bit of {extreme}: MLX can do this "
            f"only in float32, which is exact up to 2**24. {remedy}"
        )


@IMAGE.mends(
    "affine_transform",
    "map_coordinates",
    "perspective_transform",
    "resize",
    "rgb_to_grayscale",
    "scale_and_translate",
)
def _blend(stock: Stock, *args: Any, **kwargs: Any) -> Any:
    result = stock(*args, **kwargs)
    if is_wide(result):
        call = inspect.signature(stock).bind(*args, **kwargs)
        way = call.arguments.get("interpolation", call.arguments.get("order"))
        if way not in ("nearest", 0):
            refuse_rounding(f"image.{stock.__name__}", tensor(call.args[0]))
    return result


@Module("keras.src.ops.image").mends("_reconstruct_overlapping_patches")
def _overlap(stock: Stock, patches: Any, *args: Any, **kwargs: Any) -> Any:
    refuse_rounding("image.reconstruct_patches", tensor(patches))
    return stock(patches, *args, **kwargs)


@NUMPY.mends("geomspace")
def _geomspace(stock: Stock, start: Any, stop: Any, *args: Any, **kwargs: Any) -> Any:
    result = stock(start, stop, *args, **kwargs)
    refuse_rounding("geomspace", result)
    return result
