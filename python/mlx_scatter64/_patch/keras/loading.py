"""Imports Keras, and raises unless the patch supports its backend and release."""

import importlib
import os
import sys

RELEASE = "3.16"
INSTALL_HINT = (
    f'Run `pip install "keras~={RELEASE}.0" "keras-mlx~={RELEASE}.0"`, '
    "with Python 3.11 or later."
)
_BACKEND_HINT = "Set KERAS_BACKEND=mlx before Keras is imported."
_MODE_VARIABLE = "KERAS_X64_MODE"


def is_keras(module: str) -> bool:
    return module.partition(".")[0] in ("keras", "keras_mlx")


def load_keras() -> None:
    loaded = set(sys.modules)
    try:
        _import_keras()
        _check_backend_and_release()
    except Exception:
        # Keras picks its backend on import, so a retry must import it again.
        for name in filter(is_keras, set(sys.modules) - loaded):
            del sys.modules[name]
        raise


def _import_keras() -> None:
    # Unpatched, Keras raises if the environment or keras.json asks for `explicit_x64`
    # on MLX. The variable overrules the file, so set it to "off" for the import.
    mode = os.environ.get(_MODE_VARIABLE)
    if mode in (None, "", "explicit_x64"):
        os.environ[_MODE_VARIABLE] = "off"
    try:
        importlib.import_module("keras")
    except (ImportError, ValueError) as error:
        raise ImportError(
            f"[keras.patch] Cannot import Keras with its MLX backend: {error}. "
            f"{_BACKEND_HINT} Are both installed? {INSTALL_HINT}"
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
            f"[keras.patch] Keras runs on {backend!r}, not on 'mlx'. {_BACKEND_HINT}"
        )
    _check_release("keras_mlx")


def _check_release(package: str) -> None:
    """Another release may have new ops that narrow to 32 bits and have no override."""
    version = sys.modules[package].__version__
    if not version.startswith(f"{RELEASE}."):
        raise RuntimeError(
            f"[keras.patch] The patch is for {package} {RELEASE}, not {version}. "
            + INSTALL_HINT
        )
