"""`mlx_scatter64.torch_scatter`, against a loop over the groups in plain PyTorch."""

import zlib
from functools import partial

import mlx.core as mx
import numpy as np
import pytest

from bad_input import check_error
from mlx_scatter64 import torch_scatter as ts

torch = pytest.importorskip("torch")

from torch_scatter_cases import (  # noqa: E402
    NAMES,
    assert_close,
    draw_case,
    in_mlx,
    in_pytorch,
)

pytestmark = pytest.mark.usefixtures("stream")

INF, NAN = float("inf"), float("nan")


def reduce_group(case, values, start):
    """One group's result. `start` is its element of `out`, if that counts."""
    count, reduction = len(values), case.reduction
    total = values.sum(dtype=values.dtype) + (start or 0)
    if reduction == "sum":
        return total
    if reduction == "mul":
        return values.prod(dtype=values.dtype) * (1 if start is None else start)
    if reduction == "mean":
        rounding = "floor" if case.name.startswith("scatter") else "trunc"
        rounding = None if values.is_floating_point() else rounding
        return torch.div(total, max(count, 1), rounding_mode=rounding)
    if count == 0 and start is not None:
        return start
    if reduction == "std":
        values = values * 1.0
        squares = ((values - values.sum() / max(count, 1)) ** 2).sum() + (start or 0)
        divisor = max(count - case.keywords["unbiased"], 1) + 1e-6
        return (squares / divisor).sqrt() if squares else squares * 0
    if count == 0:
        return values.sum()
    result = log_total(case, values)
    return result if start is None else torch.logaddexp(result, start)


def log_total(case, values):
    eps = case.keywords.get("eps", 0)
    return (values.detach().max().exp() * eps + values.exp().sum()).log()


def by_loop(case, src, out):
    axis, reduction = case.axis, case.reduction
    ids = torch.tensor(case.ids.copy())
    if reduction == "gather":
        return src.gather(axis, ids)
    lines, ids = src.movedim(axis, -1), ids.movedim(axis, -1)
    starts = None if out is None or "csr" in case.name else out.movedim(axis, -1)
    is_per_row = "softmax" in reduction
    shape = lines.shape if is_per_row else (*lines.shape[:-1], case.groups)
    dtype = (src * 1.0).dtype if reduction == "std" else src.dtype
    result, arg = torch.zeros(shape, dtype=dtype), torch.full(shape, lines.shape[-1])
    for *line, group in np.ndindex(*lines.shape[:-1], case.groups):
        rows = (ids[tuple(line)] == group).nonzero()[:, 0]
        values, slot = lines[tuple(line)][rows], (*line, group)
        start = None if starts is None else starts[slot]
        if is_per_row:
            if len(rows):
                logs = values - log_total(case, values)
                result[(*line, rows)] = logs if "log" in reduction else logs.exp()
        elif reduction in ("min", "max"):
            best, sign = start, 1 if reduction == "max" else -1
            for row, value in zip(rows, values, strict=True):
                if best is None or sign * value > sign * best:
                    best, arg[slot] = value, row
            result[slot] = 0 if best is None else best
        else:
            result[slot] = reduce_group(case, values, start)
    has_arg = "min" in case.name or "max" in case.name.replace("softmax", "")
    return tuple(a.movedim(-1, axis) for a in (result, arg)[: 1 + has_arg])


@pytest.mark.quick(
    "torch_scatter.gather_coo",
    "torch_scatter.gather_csr",
    "torch_scatter.scatter",
    "torch_scatter.scatter_add",
    "torch_scatter.scatter_log_softmax",
    "torch_scatter.scatter_logsumexp",
    "torch_scatter.scatter_max",
    "torch_scatter.scatter_mean",
    "torch_scatter.scatter_min",
    "torch_scatter.scatter_mul",
    "torch_scatter.scatter_softmax",
    "torch_scatter.scatter_std",
    "torch_scatter.scatter_sum",
    "torch_scatter.segment_add_coo",
    "torch_scatter.segment_add_csr",
    "torch_scatter.segment_coo",
    "torch_scatter.segment_csr",
    "torch_scatter.segment_max_coo",
    "torch_scatter.segment_max_csr",
    "torch_scatter.segment_mean_coo",
    "torch_scatter.segment_mean_csr",
    "torch_scatter.segment_min_coo",
    "torch_scatter.segment_min_csr",
    "torch_scatter.segment_sum_coo",
    "torch_scatter.segment_sum_csr",
    draws=1,
)
@pytest.mark.parametrize("draws", [1, 24])
@pytest.mark.parametrize("name", NAMES)
def test_drawn_calls_match_pytorch(stream, name, draws):
    rng = np.random.default_rng([zlib.crc32(name.encode()), draws])
    dtypes = ["float32", "int64", *["float64", "int8"] * (stream == mx.cpu)]
    for _ in range(draws):
        case = draw_case(name, rng, dtypes)
        found, gradient = in_mlx(case)
        wanted, wanted_gradient = in_pytorch(case, partial(by_loop, case))
        for ours, theirs in zip(found, wanted, strict=True):
            assert_close(ours, theirs)
        if gradient is not None:
            assert_close(gradient, wanted_gradient)


@pytest.mark.parametrize("name", NAMES)
def test_vmap_gives_what_a_loop_gives(name):
    rng = np.random.default_rng(0)
    rows = 3 if name.startswith("gather") else 5
    src = mx.array(rng.integers(-3, 4, (2, rows, 2)).astype(np.float32))
    is_csr = name.endswith("csr")
    index = mx.array(np.sort(rng.integers(0, 5, (2, 4 if is_csr else 5))))
    keywords = {"dim": 0} if name.startswith("scatter") else {}
    keywords |= {} if is_csr or name.startswith("gather") else {"dim_size": 3}

    def call(src, index):
        more = {"out": mx.ones((5, 2))} if name == "gather_csr" else {}
        result = getattr(ts, name)(src, index, **keywords, **more)
        return result if isinstance(result, tuple) else (result,)

    for axes in [(0, 0), (0, None), (None, 0)]:
        pairs = list(zip((src, index), axes, strict=True))
        found = mx.vmap(call, axes)(*(a[0] if x is None else a for a, x in pairs))
        for n in range(2):
            wanted = call(*(a[0 if x is None else n] for a, x in pairs))
            for ours, theirs in zip(found, wanted, strict=True):
                assert_close(np.array(ours[n]), np.array(theirs))


def test_a_compiled_function_may_write_to_its_own_out():
    @mx.compile
    def pool(src, pointers, index):
        out = mx.ones(2)
        ts.scatter_add(src, index, out=out)
        return out, ts.segment_csr(src, pointers)

    found = pool(mx.array([1.0, 2, 4]), mx.array([0, 1, 3]), mx.array([1, 1, 0]))
    assert [a.tolist() for a in found] == [[5, 4], [1, 6]]


def test_out_changes_but_its_copies_and_src_do_not():
    src = mx.array([1, 2])
    out = alias = mx.array([10, 20])
    copy = mx.array(out)
    assert ts.scatter_sum(src, [1, 1], out=out) is out
    assert (alias.tolist(), copy.tolist(), src.tolist()) == ([10, 23], [10, 20], [1, 2])


def test_a_gradient_reaches_what_out_held():
    def loss(start):
        return ts.scatter_max([5.0, 1.0], [0, 1], out=start * 1)[0].sum()

    assert mx.grad(loss)(mx.array([2.0, 2.0])).tolist() == [0, 1]


def test_integers_are_exact():
    least, big = -(2**63), 2**63 - 1
    values, arg = ts.scatter_max([least, least], [0, 0])
    assert (values.tolist(), arg.tolist()) == ([least], [0])
    src = [big, big - 1, least, least + 1]
    assert ts.scatter_mean(src, [0, 0, 1, 1]).tolist() == [big - 1, least]
    assert ts.segment_mean_csr(src, [0, 2, 4]).tolist() == [big - 1, least + 1]


@pytest.mark.parametrize("dtype", [mx.float16, mx.float32, mx.float64], ids=str)
def test_only_a_nan_counts_as_absent(dtype):
    least = mx.finfo(dtype).min
    for function, sign in [(ts.scatter_max, 1), (ts.scatter_min, -1)]:
        src = mx.array(sign * np.array([NAN, 2, NAN, -INF, NAN, least, INF]), dtype)
        index = [0, 0, 1, 1, 2, 3, 4]
        values, arg = function(src, index)
        assert values.tolist() == [sign * v for v in (2, -INF, 0, least, INF)]
        assert arg.tolist() == [1, 3, 7, 5, 6]
        out = mx.array(sign * np.array([NAN, -INF, 9, -INF, 0]), dtype)
        values, arg = function(src, index, out=out)
        np.testing.assert_array_equal(
            values, sign * np.array([NAN, -INF, 9, least, INF])
        )
        assert arg.tolist() == [7, 7, 7, 5, 6]


def test_out_keeps_what_no_row_touches():
    out = ts.scatter_logsumexp([0.0, 0.0], [1, 1], out=mx.array([-7.0, 0, 3]))
    assert out.tolist() == pytest.approx([-7, np.log(3), 3])
    out = ts.scatter_std([0.0, 4e19], [1, 1], out=mx.array([-7.0, 1e38, 3]))
    assert out.tolist() == pytest.approx([-7, 3e19, 3], 1e-5)


def test_small_integers_keep_their_dtype():
    assert ts.scatter_sum(np.uint8([200, 100]), [0, 0]).tolist() == [44]


def test_logsumexp_and_softmax_of_values_that_are_not_finite():
    src, index = mx.array([NAN, 2, -INF, -INF, INF]), [0, 0, 1, 1, 2]
    assert ts.scatter_logsumexp(src, index, dim_size=4).tolist() == [2, -INF, INF, 0]
    for out in (None, mx.full(3, -INF)):
        gradient = mx.grad(lambda x, o=out: ts.scatter_logsumexp(x, index, 0, o).sum())
        assert gradient(src).tolist() == [0, 1, 0, 0, 0]
    assert ts.scatter_softmax(src[1:4], index[1:4]).tolist() == [1, 0, 0]


def test_an_index_out_of_range_is_dropped():
    src, index = [1.0, 2.0, 4.0, 8.0], [0, -1, 2**32, 2]
    assert ts.scatter_sum(src, index, dim_size=2).tolist() == [1, 0]
    assert ts.scatter_max(src, index, dim_size=2)[1].tolist() == [0, 4]
    assert ts.scatter_softmax(src, index, dim_size=2).tolist() == [1, 0, 0, 0]
    assert ts.gather_coo([5, 6], index).tolist() == [5, 0, 0, 0]


@pytest.mark.parametrize(
    ("pointers", "sums", "gathered"),
    [
        ([1, 2, 3], [2, 4], [-1, 5, 6, -1]),
        ([0, 2, 2**40], [3, 12], [5, 5, 6, 6]),
        ([-(2**63), -1, 3], [0, 7], [6, 6, 6, -1]),
        ([0, 3, 1], [7, 0], [5, 5, 5, -1]),
        ([9, 0, 4], [0, 0], [-1] * 4),
        (np.uint64([0, 1, 2**64 - 1]), [1, 14], [5, 6, 6, 6]),
        (np.int8([0, 1, 127]), [1, 14], [5, 6, 6, 6]),
    ],
    ids=str,
)
def test_pointers_that_descend_or_pass_the_data(pointers, sums, gathered):
    assert ts.segment_csr([1, 2, 4, 8], pointers).tolist() == sums
    out = mx.full(4, -1, mx.int64)
    assert ts.gather_csr([5, 6], pointers, out).tolist() == gathered


@pytest.mark.parametrize("name", NAMES)
def test_no_rows(name):
    function, none = getattr(ts, name), mx.zeros(0, mx.int64)
    src, keywords = mx.zeros((0, 2)), {"dim": 0} if name.startswith("scatter") else {}
    for index in (none, *[mx.array([0])] * name.endswith("csr")):
        result = function(src, index, **keywords)
        assert np.array(result[0] if isinstance(result, tuple) else result).shape == (
            0,
            2,
        )


def test_groups_with_no_rows_at_all():
    values, arg = ts.segment_max_csr(mx.zeros(0), [0, 0, 0])
    assert (values.tolist(), arg.tolist()) == ([0, 0], [0, 0])
    assert ts.scatter_std(mx.zeros(0), [], dim_size=2).tolist() == [0, 0]
    assert ts.scatter_logsumexp(mx.zeros(0), [], dim_size=2).tolist() == [0, 0]


X, I = mx.zeros((2, 3)), mx.array([0, 1])  # noqa: E741
ERRORS = {
    "index": (
        lambda: ts.scatter_sum(X, I), ValueError, "scatter_sum", "(2,)", "(2, 3)"),
    "index-rank": (
        lambda: ts.scatter_max(I, [[0, 1]]), ValueError, "scatter_max", "(1, 2)"),
    "index-floats": (lambda: ts.scatter(X, X), IndexError, "scatter", "float32"),
    "dim": (lambda: ts.scatter_add(X, I, 2), ValueError, "scatter_add", "-2 to 1"),
    "dim-size": (
        lambda: ts.scatter(X, I, 0, dim_size=-1), ValueError, "scatter", "as dim_size"),
    "unsized-under-compile": (
        lambda: mx.compile(ts.scatter_softmax)(I * 1.0, I),
        ValueError, "scatter_softmax", "pass dim_size"),
    "reduce": (
        lambda: ts.segment_coo(X, I, reduce="mul"),
        ValueError, "segment_coo", "'mul'", "'mean'"),
    "out-dtype": (
        lambda: ts.scatter(X, I, 0, X.astype(mx.int32)),
        TypeError, "scatter", "int32", "float32"),
    "out-numpy": (
        lambda: ts.scatter(X, I, 0, np.zeros((2, 3))),
        TypeError, "scatter", "mx.array"),
    "out-shape": (
        lambda: ts.scatter(X, I, 0, mx.zeros((5, 4))),
        ValueError, "scatter", "(5, 4)", "(5, 3)"),
    "out-groups": (
        lambda: ts.segment_csr(X, [0, 2], X), ValueError, "segment_csr", "(1, 3)"),
    "out-rows": (lambda: ts.gather_coo(X, [0], X), ValueError, "gather_coo", "(1, 3)"),
    "indptr-rank": (
        lambda: ts.segment_csr(X, 0), ValueError, "segment_csr", "indptr of shape ()"),
    "indptr-batch": (
        lambda: ts.segment_csr(X, [[0, 1]] * 3), ValueError, "segment_csr", "(3, 2)"),
    "indptr-length": (
        lambda: ts.gather_csr(X, [0, 1]), ValueError, "gather_csr", "3 pointers"),
    "integers": (
        lambda: ts.scatter_softmax(I, I), ValueError, "scatter_softmax", "int32"),
    "eps": (
        lambda: ts.scatter_logsumexp(X, I, 0, eps=-1),
        ValueError, "scatter_logsumexp", "-1 as eps"),
    "unbiased": (
        lambda: ts.scatter_std(X, I, 0, unbiased=None),
        TypeError, "scatter_std", "None as unbiased"),
}  # fmt: skip


@pytest.mark.parametrize("case", ERRORS)
def test_bad_input(case):
    check_error(*ERRORS[case])
