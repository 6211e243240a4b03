"""The real Keras on the real keras-mlx, patched for each test."""

from importlib.util import find_spec

import pytest

# Keras is installed only with Python 3.11 or later, and with the newest MLX.
collect_ignore_glob = ["*"] if find_spec("keras") is None else []


@pytest.fixture(autouse=True)
def patched():
    import mlx_scatter64

    mlx_scatter64.keras.patch()
    yield
    mlx_scatter64.keras.unpatch()
