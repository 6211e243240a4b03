"""Real 64-bit integers for Keras on MLX. It needs the `keras` extra."""

from ._patch.keras.install import patch, unpatch

__all__ = ["patch", "unpatch"]
