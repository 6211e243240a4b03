"""What the public functions accept."""

from collections.abc import Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Protocol, SupportsIndex, TypeAlias

import mlx.core as mx

if TYPE_CHECKING or hasattr(mx, "ThreadLocalStream"):
    AnyStream: TypeAlias = mx.Stream | mx.ThreadLocalStream
else:
    # Before MLX 0.31.2.
    AnyStream = mx.Stream


class SupportsArray(Protocol):
    """NumPy's arrays and scalars, without importing NumPy."""

    def __array__(self) -> Any: ...


Values: TypeAlias = mx.array | SupportsArray | Sequence[Any] | complex
IndexItem: TypeAlias = (
    mx.array | SupportsArray | Sequence[Any] | SupportsIndex | slice | EllipsisType
) | None
Index: TypeAlias = IndexItem | tuple[IndexItem, ...]
Mode: TypeAlias = Literal["drop", "clip", "raise"]
StreamOrDevice: TypeAlias = AnyStream | mx.Device | mx.DeviceType | None
