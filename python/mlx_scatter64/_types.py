"""What the public functions accept."""

from typing import Literal, TypeAlias

import mlx.core as mx

Index: TypeAlias = mx.array | slice | tuple[mx.array | slice, ...]
Indices: TypeAlias = mx.array | tuple[mx.array, ...]
Updates: TypeAlias = mx.array | int | float
Mode: TypeAlias = Literal["drop", "clip", "raise"]
StreamOrDevice: TypeAlias = (
    mx.Stream | mx.ThreadLocalStream | mx.Device | mx.DeviceType | None
)
