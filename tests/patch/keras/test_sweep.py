"""All of `keras.ops`, against Keras' NumPy backend in the same mode."""

import inspect
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from keras import ops
from op_calls import CALLS, DTYPES, FLOATS_ONLY, ROUNDING, find, inputs, results

from pages import ROOT
from programs import python

# These make sense for floats alone.
NO_INTEGERS = """custom_gradient grad jvp fft fft2 ifft2 irfft istft stft
image.hsv_to_rgb image.rgb_to_hsv image.ssim"""


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    path = tmp_path_factory.mktemp("keras") / "expected"
    settings = {"KERAS_BACKEND": "numpy", "KERAS_X64_MODE": "explicit_x64"}
    done = python(
        Path(__file__).with_name("numpy_backend.py"), path, env=os.environ | settings
    )
    assert done.returncode == 0, done.stderr
    return pickle.loads(path.read_bytes())


def test_no_op_is_left_out():
    offered = {
        prefix + name
        for prefix, module in [("", ops), ("image.", ops.image)]
        for name, _ in inspect.getmembers(module, inspect.isfunction)
    }
    assert offered == {*CALLS, *FLOATS_ONLY, *ROUNDING, *NO_INTEGERS.split()}


def pairs(first, second):
    for call in zip(first, second, strict=True):
        yield from zip(*call, strict=True)


def assert_close(got, wanted):
    assert got.dtype in (np.float32, np.complex64)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(
            got, wanted.astype(got.dtype), rtol=1e-3, atol=1e-5, strict=True
        )


@pytest.mark.parametrize("name", CALLS)
def test_the_numpy_backend_agrees(stream, name, expected):
    for dtype in DTYPES:
        for got, wanted in pairs(results(name, inputs(dtype)), expected[name, dtype]):
            if wanted.dtype.kind in "fc":
                assert_close(got, wanted)
            else:
                # Positions are int32 on MLX, as on JAX.
                is_position = name in ("top_k", "unique") and got.dtype == np.int32
                np.testing.assert_array_equal(got, wanted, strict=not is_position)


@pytest.mark.parametrize(
    "name",
    [
        "adaptive_average_pool",
        "average",
        "average_pool",
        "correlate",
        "mean",
        "median",
        "moments",
        "nanmean",
        "nanstd",
        "psnr",
        "std",
        "trapezoid",
    ],
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_float_result_does_not_wrap_on_the_way(stream, name, dtype):
    data, rounded = inputs(dtype, bits=63), inputs(dtype, bits=63)
    for field in ("x", "y", "near", "v", "image"):
        setattr(rounded, field, getattr(data, field).astype("float32"))
    for got, wanted in pairs(results(name, data), results(name, rounded)):
        assert_close(got, wanted)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FLOATS_ONLY)
def test_what_mlx_has_for_floats_only_raises(stream, name, dtype):
    with pytest.raises(
        (ValueError, OverflowError), match=r"floating|inexact|-1 out of"
    ):
        FLOATS_ONLY[name][0](find(name), inputs(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ROUNDING)
def test_what_would_round_raises(stream, name, dtype):
    (call,) = ROUNDING[name]
    with pytest.raises(
        ValueError, match=rf"\[keras.ops.{name}\].*\d{{12}}.*Use float32"
    ):
        call(find(name), inputs(dtype))
    assert ops.dtype(call(find(name), inputs(dtype, bits=8))) == dtype


def test_the_docs_list_what_raises():
    text = (ROOT / "docs/reference/keras.md").read_text(encoding="utf-8")
    for when, names in [("Always", FLOATS_ONLY), ("Above", ROUNDING)]:
        row = re.search(rf"(?m)^\| (.*) \| {when}", text)[1]
        assert set(re.findall(r"`([\w.]+)`", row)) == set(names)
