"""Keeps int64 and uint64 at 64 bits in Keras on MLX. Needs the `keras` extra."""

from ._patch.keras.install import patch, unpatch

__all__ = ["patch", "unpatch"]
