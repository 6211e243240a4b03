"""The Keras patch, which keeps int64 and uint64 at 64 bits on Keras' MLX backend.

That backend, keras-mlx, narrows them to 32 bits. `tables` replaces the dtype tables
that do so, and `overrides` wraps the functions that would still narrow, overflow or
raise. `install` applies both.
"""
