"""The real Keras on the real keras-mlx, patched for each test."""

import os
from importlib.util import find_spec

import pytest

from pages import ROOT

# Keras is installed only with Python 3.11 or later, and with the newest MLX.
collect_ignore_glob = ["*"] if find_spec("keras") is None else []
os.environ["KERAS_BACKEND"] = "mlx"
# Away from the user's own keras.json.
os.environ["KERAS_HOME"] = str(ROOT / "build" / "keras")


@pytest.fixture(autouse=True)
def patched():
    import mlx_scatter64

    mlx_scatter64.keras.patch()
    yield
    mlx_scatter64.keras.unpatch()
