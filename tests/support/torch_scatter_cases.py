"""Draws calls of torch_scatter's API, and runs them in MLX or in PyTorch.

The suite compares ours with plain PyTorch, and tools/verify with torch_scatter itself.
"""

from typing import NamedTuple

import mlx.core as mx
import numpy as np
import torch

from mlx_scatter64 import torch_scatter as ours

NAMES = ours.__all__
FLOATS_ONLY = ("scatter_logsumexp", "scatter_softmax", "scatter_log_softmax")
REDUCTIONS = ("sum", "add", "mean", "min", "max", "mul")


class Case(NamedTuple):
    name: str
    src: np.ndarray
    # Or the pointers.
    index: np.ndarray
    out: np.ndarray | None
    keywords: dict
    # What the arguments come to: the axis, each row's group or -1, and their number.
    # For a gather, the rows are those of the result.
    axis: int
    ids: np.ndarray
    groups: int

    @property
    def reduction(self):
        if self.name.startswith("gather"):
            return "gather"
        word = self.name.removesuffix("_coo").removesuffix("_csr").partition("_")[2]
        return self.keywords.get("reduce", word).replace("add", "sum")


def draw_case(name, rng, dtypes):
    is_gather, is_csr = name.startswith("gather"), name.endswith("csr")
    is_sorted = is_csr or name.endswith("coo")
    shape = [int(n) for n in rng.integers(1, 4, rng.integers(1, 4))]
    axis = int(rng.integers(len(shape)))
    shape[axis] = rows = int(rng.integers(1, 9))
    groups = int(rng.integers(1, 6))
    keywords = {}

    # Each axis of the index but `axis` may be broadcast, or left out at the end.
    lengths = [n if is_gather or rng.random() < 0.6 else 1 for n in shape]
    lengths[axis] = rows
    lengths = lengths[: axis + 1 if is_sorted else rng.integers(axis, len(shape)) + 1]
    if not is_sorted and rng.random() < 0.4:
        lengths = [1] * axis + [rows]
    index = ids = rng.integers(0, groups, lengths)
    if is_csr:
        index = np.sort(rng.integers(0, rows + 1, [*lengths[:-1], groups + 1]))
        if is_gather:
            index[..., 0], index[..., -1] = 0, rows
        ids = (index[..., None, :] <= np.arange(rows)[:, None]).sum(-1) - 1
        ids[ids == groups] = -1
    elif is_sorted:
        index = ids = np.sort(ids)
    else:
        index = (
            index.ravel() if index.size == rows and index.ndim == axis + 1 else index
        )
        keywords["dim"] = axis - len(shape) * int(rng.integers(2))
    ids = np.broadcast_to(
        ids.reshape(ids.shape + (1,) * (len(shape) - ids.ndim)), shape
    )

    has_out = rng.random() < 0.3 and "softmax" not in name
    if not (is_csr or is_gather or has_out):
        if rng.random() < 0.5:
            keywords["dim_size"] = groups
        else:
            groups = int(ids.max()) + 1
    if name in ("scatter", "segment_coo", "segment_csr"):
        keywords["reduce"] = str(
            rng.choice(REDUCTIONS[: 6 if name == "scatter" else 5])
        )
    if name == "scatter_std":
        keywords["unbiased"] = bool(rng.integers(2))
    if name in ("scatter_logsumexp", "scatter_log_softmax") and not has_out:
        keywords["eps"] = float(rng.choice([1e-12, 0.25]))

    needs_floats = name in FLOATS_ONLY or (name == "scatter_std" and has_out)
    dtype = rng.choice([d for d in dtypes if "float" in d or not needs_floats])
    by_group = [*shape[:axis], groups, *shape[axis + 1 :]]
    src_shape, out_shape = (by_group, shape) if is_gather else (shape, by_group)
    # Few values, so that they tie.
    src, out = (rng.integers(-3, 4, s).astype(dtype) for s in (src_shape, out_shape))
    out = abs(out) if name == "scatter_std" else out
    return Case(name, src, index, out if has_out else None, keywords, axis, ids, groups)


def weights_for(shape):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(np.float32)


def in_mlx(case):
    """Returns the outputs, and the gradient of a weighted sum of the first."""

    def call(src):
        keywords = dict(case.keywords)
        if case.out is not None:
            keywords["out"] = array(case.out)
        result = getattr(ours, case.name)(src, mx.array(case.index), **keywords)
        outputs = result if isinstance(result, tuple) else (result,)
        assert keywords.get("out", outputs[0]) is outputs[0]
        return outputs

    def array(values):
        return mx.array(values, getattr(mx, values.dtype.name))

    def loss(src):
        first = call(src)[0]
        return (first * mx.array(weights_for(first.shape))).sum()

    src = array(case.src)
    gradient = np.array(mx.grad(loss)(src)) if case.src.dtype.kind == "f" else None
    return [np.array(output) for output in call(src)], gradient


def in_pytorch(case, call, wants_gradient=True):
    """The same, for `call(src, out)`, which returns a tensor or a tuple of them."""
    wants_gradient = wants_gradient and case.src.dtype.kind == "f"
    src = torch.tensor(case.src, requires_grad=wants_gradient)
    result = call(src, None if case.out is None else torch.tensor(case.out))
    outputs = result if isinstance(result, tuple) else (result,)
    gradient = None
    if wants_gradient:
        weights = torch.tensor(weights_for(outputs[0].shape))
        # The last term is there for a result that uses nothing of `src`.
        ((outputs[0] * weights).sum() + 0 * src.sum()).backward()
        gradient = src.grad.numpy()
    return [output.detach().numpy() for output in outputs], gradient


def assert_close(found, wanted):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    tolerance = {"float32": 1e-5, "float64": 1e-11}.get(wanted.dtype.name, 0)
    np.testing.assert_allclose(found, wanted, tolerance, tolerance)
