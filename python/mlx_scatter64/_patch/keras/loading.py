"""Imports Keras, and refuses one that the patch was not written for."""

import importlib
import os
import sys

RELEASE = "3.16"
INSTALL = (
    f'Run `pip install "keras~={RELEASE}.0" "keras-mlx~={RELEASE}.0"`, '
    "with Python 3.11 or later."
)
_CHOOSE_MLX = "Set KERAS_BACKEND=mlx before Keras is imported."
_MODE_VARIABLE = "KERAS_X64_MODE"


def is_keras(module: str) -> bool:
    return module.partition(".")[0] in ("keras", "keras_mlx")


def load_keras() -> None:
    loaded = set(sys.modules)
    try:
        _import_keras()
        _check_backend_and_release()
    except Exception:
        # Keras picks its backend only once, so a second try must start afresh.
        for name in filter(is_keras, set(sys.modules) - loaded):
            del sys.modules[name]
        raise


def _import_keras() -> None:
    # Until it is patched, Keras refuses the mode from here or from keras.json.
    mode = os.environ.get(_MODE_VARIABLE)
    if mode in (None, "", "explicit_x64"):
        os.environ[_MODE_VARIABLE] = "off"
    try:
        importlib.import_module("keras")
    except (ImportError, ValueError) as error:
        raise ImportError(
            f"[keras.patch] Cannot import Keras with its MLX backend: {error}. "
            f"{_CHOOSE_MLX} Are both installed? {INSTALL}"
        ) from error
    finally:
        if mode is None:
            del os.environ[_MODE_VARIABLE]
        else:
            os.environ[_MODE_VARIABLE] = mode


def _check_backend_and_release() -> None:
    _check_release("keras")
    backend = sys.modules["keras"].config.backend()
    if backend != "mlx":
        raise RuntimeError(
            f"[keras.patch] Keras runs on {backend!r}, not on 'mlx'. {_CHOOSE_MLX}"
        )
    _check_release("keras_mlx")


def _check_release(package: str) -> None:
    """Another release may have ops that narrow and that no mend knows of."""
    version = sys.modules[package].__version__
    if not version.startswith(f"{RELEASE}."):
        raise RuntimeError(
            f"[keras.patch] The patch is for {package} {RELEASE}, not {version}. "
            + INSTALL
        )
