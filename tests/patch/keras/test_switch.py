"""`patch()` and `unpatch()`: when they work, and what they leave behind."""

import importlib
import os
import sys
import textwrap

import keras
import mlx.core as mx
import numpy as np
import pytest
from keras import ops
from keras_mlx.src.ops import core
from keras_mlx.src.ops import numpy as backend_numpy
from op_calls import BIG

from mlx_scatter64.keras import patch, unpatch
from programs import python
from scopes import check_scopes


def state():
    """Every binding in Keras, and what its tables hold."""
    owners = [m for name, m in sys.modules.items() if name.startswith("keras")]
    owners += [*keras.Variable.__mro__, mx, mx.array]
    return {
        (id(owner), name): (id(value), str(value) if name.endswith("DTYPES") else None)
        for owner in owners
        for name, value in vars(owner).items()
    }


def total():
    return keras.config.x64_mode(), ops.scatter(
        [[0], [0]], np.array([BIG, 3]), (1,)
    ).item()


WIDE, NARROW = ("explicit_x64", BIG + 3), ("off", 4)


@pytest.mark.quick("keras.unpatch")
def test_unpatch_restores_everything_after_two_patches(stream):
    unpatch()
    before = state()
    patch()
    once = state()
    patch()
    assert state() == once != before
    assert total() == WIDE
    unpatch()
    unpatch()
    assert state() == before
    assert total() == NARROW
    with pytest.raises(ValueError, match="not supported on the mlx backend"):
        keras.config.set_x64_mode("explicit_x64")


def test_with_leaves_keras_as_it_found_it():
    with patch():
        pass
    assert total() == WIDE
    unpatch()
    with patch():
        assert total() == WIDE
    assert total() == NARROW


def test_overlapping_scopes(stream):
    unpatch()
    before = state()
    check_scopes(patch, unpatch, lambda: {WIDE: True, NARROW: False}[total()])
    assert state() == before


def test_the_backend_follows_keras_own_switch(stream):
    keras.config.set_x64_mode("off")
    assert total() == NARROW
    keras.config.set_x64_mode("explicit_x64")
    assert total() == WIDE
    keras.config.set_x64_mode("off")
    patch()
    assert total() == WIDE


def test_a_module_imported_while_patched_is_restored(monkeypatch, tmp_path):
    (tmp_path / "late.py").write_text("from keras_mlx.src.ops.core import scatter")
    monkeypatch.setattr("keras_mlx.__path__", [str(tmp_path)])
    late = importlib.import_module("keras_mlx.late")
    unpatch()
    assert late.scatter is core.scatter


CHANGES = {
    "scatter_update now takes": (core, "scatter_update", lambda inputs, indices: 0),
    "diag now takes": (backend_numpy, "diag", lambda x, k=1: 0),
    "round now takes": (backend_numpy, "round", lambda x, decimals=0, out=None: 0),
    "_astype is missing": (core, "_astype", None),
    "_promote is missing": (backend_numpy, "_promote", None),
    "_INT_LIMITS is missing": (core, "_INT_LIMITS", None),
    "_INT_LIMITS has another layout": (core, "_INT_LIMITS", {"int8": (-128, 127)}),
    "narrows int64": (core, "convert_to_tensor", lambda x: x.astype(mx.int32)),
    "not 3.17.0": (sys.modules["keras_mlx"], "__version__", "3.17.0"),
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("cause", CHANGES)
def test_changed_internals_are_named_and_nothing_is_touched(cause, monkeypatch):
    unpatch()
    owner, name, value = CHANGES[cause]
    if value is None:
        monkeypatch.delattr(owner, name)
    else:
        monkeypatch.setattr(owner, name, value)
    before = state()
    with pytest.raises(RuntimeError, match=rf"\[keras.patch\].*{cause}.*pip install"):
        patch()
    assert state() == before
    assert keras.config.x64_mode() == "off"


def run(code, tmp_path, **variables):
    """In a process where nothing has imported Keras yet."""
    start = """
    import os, sys, mlx_scatter64 as s64
    assert "keras" not in sys.modules and "numpy" not in sys.modules

    def patch_error():
        try:
            s64.keras.patch()
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def total():
        import keras, numpy
        return keras.ops.scatter([[0], [0]], numpy.array([2**40, 3]), (1,)).item()
    """
    program = textwrap.dedent(start) + textwrap.dedent(code)
    environment = os.environ | {"KERAS_HOME": str(tmp_path), **variables}
    done = python("-c", program, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.cpu_only
def test_before_import_with_the_mode_in_the_environment_and_after_set_backend(tmp_path):
    code = """
    s64.keras.patch()
    print(total(), os.environ.pop("KERAS_X64_MODE"))
    sys.modules["keras"].config.set_backend("mlx")
    s64.keras.patch()
    print(total())
    """
    lines = run(code, tmp_path, KERAS_X64_MODE="explicit_x64")
    assert lines == [f"{2**40 + 3} explicit_x64", f"{2**40 + 3}"]


@pytest.mark.cpu_only
def test_each_missing_piece_is_named_and_a_later_try_works(tmp_path):
    code = """
    for absent, backend in [("keras", "mlx"), ("keras_mlx", "mlx"), ("tensorflow", "")]:
        os.environ["KERAS_BACKEND"] = backend
        sys.modules[absent] = None
        print(patch_error().replace("\\n", " "))
        del sys.modules[absent]
    os.environ["KERAS_BACKEND"] = "mlx"
    print(patch_error(), total(), "KERAS_X64_MODE" in os.environ)
    """
    *errors, last = run(code, tmp_path)
    for error, absent in zip(errors, ["keras", "keras-mlx", "tensorflow"], strict=True):
        assert error.startswith("ImportError: [keras.patch]")
        assert absent in error.partition("backend:")[2].partition("Set KERAS_B")[0]
    assert last == f"None {2**40 + 3} False"


@pytest.mark.cpu_only
def test_another_backend_is_named_and_left_alone(tmp_path):
    code = """
    import keras
    print(patch_error())
    print(keras.config.x64_mode(), sys.modules["keras"] is keras)
    """
    error, after = run(code, tmp_path, KERAS_BACKEND="numpy")
    assert error.startswith("RuntimeError: [keras.patch] Keras runs on 'numpy'")
    assert after == "off True"
