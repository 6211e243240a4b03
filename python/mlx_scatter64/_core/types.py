"""What the public functions accept."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias

import mlx.core as mx

from .compat import AnyStream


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
