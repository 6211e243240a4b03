"""The real Keras on the real keras-mlx, patched for each test."""

import os
import sys

import pytest

from pages import ROOT

# Keras itself needs Python 3.11.
collect_ignore_glob = ["*"] if sys.version_info < (3, 11) else []
os.environ["KERAS_BACKEND"] = "mlx"
# Away from the user's own keras.json.
os.environ["KERAS_HOME"] = str(ROOT / "build" / "keras")


@pytest.fixture(autouse=True)
def patched():
    import mlx_scatter64

    mlx_scatter64.keras.patch()
    yield
    mlx_scatter64.keras.unpatch()
