"""`mlx_scatter64.torch_scatter` beside torch_scatter itself, on each device there is.

The drawn calls leave out only the differences that docs/reference/torch-scatter.md
lists. The last tests show the main ones.
"""

import inspect
import zlib

import mlx.core as mx
import numpy as np
import pytest
import torch
import torch_scatter

from mlx_scatter64 import torch_scatter as ours
from torch_scatter_cases import NAMES, assert_close, draw_case, in_mlx, in_pytorch

DRAWS = 300
DEVICES = [mx.cpu, *[mx.gpu] * mx.metal.is_available()]
INF, NAN = float("inf"), float("nan")


def test_the_names_are_the_same():
    assert set(torch_scatter.__all__) - {"torch_scatter", "__version__"} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_the_arguments_and_defaults_are_the_same(name):
    def parameters(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.default, p.kind) for p in found if p.name != "stream"]

    assert parameters(ours) == parameters(torch_scatter)


def has_its_gradient(case):
    """Whether torch_scatter's backward pass runs, and can be compared with ours."""
    if case.name.startswith("segment"):
        is_broadcast = case.index.shape[:-1] != case.src.shape[: case.axis]
        skips_rows = case.reduction == "mean" and (case.ids < 0).any()
        return not (is_broadcast or skips_rows or has_stale_arg(case))
    if case.reduction == "logsumexp" and case.out is not None:
        return False
    return case.keywords.get("eps", 0) < 1e-6


def has_stale_arg(case):
    is_extremum = case.reduction in ("min", "max")
    return is_extremum and case.name.endswith("coo") and case.out is not None


def check_case(case, device):
    """Returns whether a gradient was compared too."""
    if case.name.startswith("segment") and "coo" in case.name and case.out is not None:
        # It starts its first group from what `out` holds for group 0.
        case.out[...] = np.take(case.out, [0], case.axis)

    def call(src, out):
        keywords = case.keywords | ({} if out is None else {"out": out})
        function = getattr(torch_scatter, case.name)
        return function(src, torch.tensor(case.index), **keywords)

    with mx.stream(device):
        found, gradient = in_mlx(case)
    wanted, wanted_gradient = in_pytorch(case, call, has_its_gradient(case))
    assert len(found) == len(wanted)
    if case.reduction in ("std", "logsumexp") and case.out is not None:
        # It changes what `out` holds for an empty group.
        groups = np.arange(case.groups).reshape(-1, *[1] * case.ids.ndim)
        has_rows = (case.ids == groups).any(case.axis + 1)
        wanted[0] = np.where(np.moveaxis(has_rows, 0, case.axis), wanted[0], case.out)
    assert_close(found[0], wanted[0])
    if len(found) > 1:
        has_arg = (found[1] < case.src.shape[case.axis]) | (not has_stale_arg(case))
        assert_close(found[1][has_arg], wanted[1][has_arg])
    if wanted_gradient is None:
        return False
    assert np.isfinite(gradient).all()
    is_right = np.isfinite(wanted_gradient)
    if case.reduction == "mul":
        is_right &= case.src != 0
    if case.name.startswith("segment"):
        is_right &= case.ids >= 0
    assert_close(gradient[is_right], wanted_gradient[is_right])
    return True


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_drawn_calls(name, device):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    dtypes = ["float32", "int64", "int32", *["float64"] * (device == mx.cpu)]
    cases = (draw_case(name, rng, dtypes) for _ in range(DRAWS))
    assert sum(check_case(case, device) for case in cases) >= DRAWS // 20


def both(name, src, index, **keywords):
    """The outputs in torch_scatter and then here, as lists. `out` comes last."""
    results = []
    for module, array in [(torch_scatter, torch.tensor), (ours, mx.array)]:
        given = {k: array(v) if k == "out" else v for k, v in keywords.items()}
        result = getattr(module, name)(array(src), array(index), **given)
        outputs = list(result) if isinstance(result, tuple) else [result]
        outputs += [given["out"]] if "out" in given else []
        results.append([output.tolist() for output in outputs])
    return results


@pytest.mark.parametrize(
    "name", ["scatter_max", "scatter_min", "segment_max_coo", "scatter_logsumexp"]
)
def test_a_nan_counts_as_absent(name):
    theirs, found = both(name, [NAN, 2, NAN], [0, 0, 1], dim_size=3)
    assert found[0] == theirs[0]
    assert found == theirs or "coo" in name


def test_the_differences_in_values():
    least = np.int8([-128])
    assert both("scatter_max", least, [0]) == [[[0], [1]], [[-128], [0]]]
    for value in (-INF, torch.finfo().min):
        assert both("scatter_max", [value], [0]) == [[[0], [1]], [[value], [0]]]
    assert both("scatter_logsumexp", [-INF], [0]) == [[[0]], [[-INF]]]
    theirs, found = both("segment_max_csr", [NAN], [0, 1])
    assert (theirs[0], found[0]) == ([torch.finfo().min], [0])
    assert both("scatter_mean", np.int8([100, 100]), [0, 0]) == [[[-28]], [[100]]]
    assert both("scatter_mean", [[2.0, 4.0]], [[0]]) == [[[[6]]], [[[3]]]]
    assert both("scatter_logsumexp", [INF], [0]) == [[[torch.finfo().max]], [[INF]]]
    theirs, found = both("scatter_softmax", [-INF], [0])
    assert np.isnan(theirs).all()
    assert found == [[0]]
    theirs, found = both("segment_sum_coo", [1], [1], out=[10, 20])
    assert (theirs[0], found[0]) == ([10, 11], [10, 21])
    theirs, found = both("scatter_std", [1.0, 5.0], [0, 0], out=[0.0])
    assert (theirs[1], found[1]) == ([8], found[0])
    theirs, found = both("segment_csr", [1, 2, 4, 8], [0, 3, 1, 4])
    assert (theirs, found) == ([[7, 0, 14]], [[7, 0, 8]])


@pytest.mark.parametrize(
    ("name", "src", "theirs", "right"),
    [
        ("scatter_mul", [0.0, 3.0], [0, 0], [3, 0]),
        ("scatter_std", [1.0, 1.0], [NAN] * 2, [0, 0]),
    ],
)
def test_the_differences_in_gradients(name, src, theirs, right):
    tensor = torch.tensor(src, requires_grad=True)
    getattr(torch_scatter, name)(tensor, torch.tensor([0, 0])).sum().backward()
    np.testing.assert_array_equal(tensor.grad, theirs)
    gradient = mx.grad(lambda x: getattr(ours, name)(x, [0, 0]).sum())
    assert gradient(mx.array(src)).tolist() == right
