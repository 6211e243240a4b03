"""Bad input to the segment, ONNX, atomic and distributed ops, and to `bincount`.

Each raises when the call is made, and names the op, the value and a remedy.
"""

from functools import partial

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_scatter64 as s64
from bad_input import JUNK, check_error, huge, result_or_none

pytestmark = pytest.mark.usefixtures("stream")

X = mx.zeros((2, 3), mx.int64)
V = mx.array([5, 6], mx.int64)
I = mx.array([0, 1])  # noqa: E741

# The call, the exception, the op that its message names, and what else it must say.
CASES = {
    "elements-rank": (
        lambda: s64.scatter_elements(X, I, V),
        ValueError, "scatter_elements", "(2,)", "(2, 3)", "Reshape"),
    "elements-too-long": (
        lambda: s64.scatter_elements(X, [[0] * 4], 1),
        ValueError, "scatter_elements", "(1,4)", "axis 1", "(2,3)"),
    "elements-updates": (
        lambda: s64.scatter_elements(X, [[0, 0]], V),
        ValueError, "scatter_elements", "(2,)", "(1, 2)"),
    "elements-axis": (
        lambda: s64.scatter_elements(V, I, V, 1),
        ValueError, "scatter_elements", "int 1", "-1 to 0"),
    "elements-reduction": (
        lambda: s64.scatter_elements(V, I, V, reduction="argmax"),
        ValueError, "scatter_elements", "'argmax'", "'max'"),
    "elements-include-self": (
        lambda: s64.scatter_elements(V, I, V, include_self="no"),
        TypeError, "scatter_elements", "'no' as include_self"),
    "elements-floats": (
        lambda: s64.scatter_elements(V, [0.5, 1], V),
        IndexError, "scatter_elements", "float32", "astype"),
    "elements-raise": (
        lambda: s64.scatter_elements(X, [[3]], 1, 1, mode="raise"),
        IndexError, "scatter_elements", "Index 3", "axis 1 of size 3"),
    "nd-depth": (
        lambda: s64.scatter_nd(X, [[0, 0, 0]], [1]),
        ValueError, "scatter_nd", "(1, 3)", "at most 2"),
    "nd-scalar-index": (
        lambda: s64.scatter_nd(X, 0, 1), ValueError, "scatter_nd", "shape ()"),
    "nd-updates": (
        lambda: s64.scatter_nd(X, [[0]], [1, 2, 3]),
        ValueError, "scatter_nd", "(3,)", "(1, 3)"),
    "nd-raise": (
        lambda: s64.scatter_nd(X, [[0, -4]], 1, "mean", mode="raise"),
        IndexError, "scatter_nd", "Index -4", "axis 1"),
    "mean-of-bools": (
        lambda: s64.segment_mean(V > 5, I), TypeError, "segment_mean", "bool", "Cast"),
    "segments-length": (
        lambda: s64.segment_sum(X, [0, 0, 0]),
        ValueError, "segment_sum", "(3,)", "(2, 3)"),
    "segments-rank": (
        lambda: s64.segment_max(X, X, axis=1),
        ValueError, "segment_max", "(2, 3)", "from axis 1", "(3,)"),
    "segments-one-id": (
        lambda: s64.segment_max(X, 0), ValueError, "segment_max", "shape ()", "(2,)"),
    "segments-axis": (
        lambda: s64.segment_sum(X, I, axis=2), ValueError, "segment_sum", "-2 to 1"),
    "segments-fill-shape": (
        lambda: s64.segment_sum(X, I, fill_value=[1, 2]),
        ValueError, "segment_sum", "fill_value of shape (2)", "(2,3)"),
    "segments-fill-range": (
        lambda: s64.segment_max(X, I, fill_value=float("nan")),
        ValueError, "segment_max", "nan in fill_value"),
    "segments-ddof": (
        lambda: s64.segment_var(X, I, ddof=0.5), TypeError, "segment_var", "as ddof"),
    "segments-complex": (
        lambda: s64.segment_softmax([1j], [0]),
        TypeError, "segment_softmax", "complex64", "real part"),
    "segments-softmax-past-any-memory": (
        lambda: s64.segment_softmax(mx.zeros((1, 2**20)), [0], 2**31 - 1),
        ValueError, "segment_softmax", "(2147483647,1048576)"),
    "segments-too-many-rows": (
        lambda: s64.segment_argmax(huge(2**16, 2**15), huge(2**16, 2**15), 1),
        ValueError, "segment_argmax", "2147483648 rows", "Split"),
    "segments-of-a-scalar": (
        lambda: s64.segment_min(1, 0), ValueError, "segment_min", "shape ()"),
    "segments-negative-size": (
        lambda: s64.segment_argmax(V, I, -1),
        ValueError, "segment_argmax", "-1 as num_segments"),
    "segments-float-size": (
        lambda: s64.segment_prod(V, I, 2.0),
        TypeError, "segment_prod", "2.0 as num_segments"),
    "segments-huge-id": (
        lambda: s64.segment_sum(V, [0, 2**40]),
        ValueError, "segment_sum", str(2**40), "mlx_scatter64.group"),
    "segments-past-any-memory": (
        lambda: s64.segment_sum(mx.zeros((1, 2**20)), [0], 2**31 - 1),
        ValueError, "segment_sum", "(2147483647,1048576)", "limit", "Split"),
    "segments-raise": (
        lambda: s64.segment_sum(V, [0, -1], 2, mode="raise"),
        IndexError, "segment_sum", "Index -1", "size 2"),
    "segments-unsized-under-compile": (
        lambda: mx.compile(s64.segment_sum)(V, I),
        ValueError, "segment_sum", "mx.compile", "pass num_segments"),
    "bincount-negative": (
        lambda: s64.bincount(np.int8([3, -7])), ValueError, "bincount", "value -7"),
    "bincount-negative-with-a-length": (
        lambda: s64.bincount([-7], length=9, mode="raise"),
        IndexError, "bincount", "Index -7"),
    "bincount-huge": (
        lambda: s64.bincount(np.uint64([2**63])),
        ValueError, "bincount", str(2**63), "mlx_scatter64.group"),
    "bincount-minlength": (
        lambda: s64.bincount(I, minlength=-2),
        ValueError, "bincount", "-2 as minlength"),
    "bincount-length": (
        lambda: s64.bincount(I, length=-2), ValueError, "bincount", "-2 as length"),
    "bincount-matrix": (lambda: s64.bincount(X), ValueError, "bincount", "(2, 3)"),
    "bincount-weights": (
        lambda: s64.bincount(I, [1]), ValueError, "bincount", "(1,)", "(2,)"),
    "atomic-floats": (
        lambda: s64.atomic_add(mx.zeros(2), I, 1),
        TypeError, "atomic_add", "float32", "32 or 64"),
    "atomic-float64": (
        lambda: s64.atomic_xchg(np.zeros(2), I, 1),
        TypeError, "atomic_xchg", "float64"),
    "atomic-narrow": (
        lambda: s64.atomic_or(mx.zeros(2, mx.int16), I, 1),
        TypeError, "atomic_or", "int16"),
    "atomic-value": (
        lambda: s64.atomic_min(V, I, [1, 2, 3]),
        ValueError, "atomic_min", "value of shape (3)"),
    "atomic-mask": (
        lambda: s64.atomic_max(V, I, 1, [True] * 3),
        ValueError, "atomic_max", "mask of shape (3)"),
    "atomic-integer-mask": (
        lambda: s64.atomic_and(V, I, 1, I), TypeError, "atomic_and", "mask", "int32"),
    "atomic-expected": (
        lambda: s64.atomic_cas(V, I, [1, 2, 3], 1),
        ValueError, "atomic_cas", "expected of shape (3)"),
    "atomic-expected-none": (
        lambda: s64.atomic_cas(V, I, None, 1),
        TypeError, "atomic_cas", "None as expected"),
    "atomic-raise": (
        lambda: s64.atomic_xor(V, [0, 2], 1, mode="raise"),
        IndexError, "atomic_xor", "Index 2"),
    "distributed-reduction": (
        lambda: s64.distributed.scatter(V, I, V, "mean"),
        ValueError, "distributed.scatter", "'mean'", "'add'"),
    "distributed-group": (
        lambda: s64.distributed.scatter(V, I, V, group=2),
        TypeError, "distributed.scatter", "2 as a group"),
    "distributed-too-many": (
        lambda: s64.distributed.scatter(V, I, V, max_updates=1),
        ValueError, "distributed.scatter", "2 indices", "max_updates is 1"),
    "distributed-max-updates": (
        lambda: s64.distributed.sharded_scatter(V, I, V, max_updates=-1),
        ValueError, "distributed.sharded_scatter", "-1 as max_updates"),
    "distributed-no-rows": (
        lambda: s64.distributed.sharded_get(mx.array(1), I),
        ValueError, "distributed.sharded_get", "shape ()", "Reshape"),
    "distributed-row": (
        lambda: s64.distributed.sharded_get(V, [2], mode="raise"),
        IndexError, "distributed.sharded_get", "Index 2"),
    "distributed-updates": (
        lambda: s64.distributed.scatter(X, I, V),
        ValueError, "distributed.scatter", "(2)", "(2,3)"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_bad_input(case):
    check_error(*CASES[case])


GOOD_CALLS = {
    "scatter_elements": (s64.scatter_elements, V, I, V, 0, "mean", False),
    "scatter_nd": (s64.scatter_nd, V, [[0], [1]], V, "mean"),
    "segment_mean": (s64.segment_mean, V, I, 2),
    "segment_argmin": (s64.segment_argmin, V, I, None),
    "segment_softmax": (s64.segment_softmax, V, I, 2),
    "scatter_max": (s64.torch_scatter.scatter_max, V, I, 0, None, 2),
    "segment_csr": (s64.torch_scatter.segment_csr, V, I, None, "mean"),
    "bincount": (s64.bincount, I, V, 0, None),
    "atomic_cas": (s64.atomic_cas, V, I, V, V, True),
    "distributed.scatter": (s64.distributed.scatter, V, I, V, "add", 0, None),
    "distributed.sharded_scatter": (
        s64.distributed.sharded_scatter, V, I, V, "add", None, 3),
    "distributed.sharded_get": (s64.distributed.sharded_get, V, I, None, 3),
}  # fmt: skip


@given(junk=JUNK, place=st.integers(0, 5))
def test_any_value_works_or_raises_an_error_that_names_the_op(junk, place):
    # One value serves every op, as drawing it takes longer than a call does.
    for op, (function, *arguments) in GOOD_CALLS.items():
        arguments[place % len(arguments)] = junk
        result = result_or_none(op, partial(function, *arguments))
        first = result[0] if isinstance(result, tuple) else result
        # A junk size can be valid, and too large to be worth filling.
        if first is not None and first.size < 2**16:
            mx.eval(result)
