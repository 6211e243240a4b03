"""The two examples with kernels of their own."""

import runpy

import mlx.core as mx
import numpy as np
import pytest

from pages import ROOT
from reference import assert_same, full_range, to_numpy


def load(name):
    return runpy.run_path(str(ROOT / "examples" / name))


@pytest.mark.gpu_only
def test_hashed_totals(stream, capsys):
    example = load("hashed_totals.py")
    example["main"]()
    assert "match NumPy bit for bit" in capsys.readouterr().out
    rng = np.random.default_rng(0)
    # MLX passes a short array in another address space.
    for count in (3, 3000):
        keys, amounts = (
            full_range(rng, count, "uint64"),
            full_range(rng, count, "int64"),
        )
        found = example["hashed_totals"](mx.array(keys), mx.array(amounts))
        assert_same(found, example["with_numpy"](keys, amounts))


def test_the_solver_at_full_size(stream, capsys):
    example = load("bidiagonal_solver.py")
    example["main"]()
    assert capsys.readouterr().out.count("of NumPy") == 1 + mx.metal.is_available()

    diags, solves, lowers, indices = inputs = example["make_inputs"]()
    assert (diags.shape, indices.shape) == ((1024, 128), (7, 128))
    x = example["with_numpy"](*inputs)
    left = diags * x + lowers * np.pad(x[:, :-1], [(0, 0), (1, 0)])
    np.testing.assert_allclose(left, solves, atol=1e-4)


def test_the_solver_on_any_indices(stream):
    example = load("bidiagonal_solver.py")
    diags, solves, lowers, indices = example["make_inputs"]()
    indices = np.random.default_rng(0).integers(-128, 128, indices.shape, np.int32)
    inputs = diags[:5], solves[:5], lowers, indices
    for name in ["with_at"] + ["with_one_kernel"] * (stream == mx.gpu):
        found = to_numpy(example[name](*map(mx.array, inputs)))
        np.testing.assert_allclose(found, example["with_numpy"](*inputs), atol=1e-4)
