"""Bad input to `at` or to the axis functions raises when the call is made.

The message names the op, the value and a remedy.
"""

import functools

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_scatter64 as s64
from bad_input import JUNK, check_error, huge, result_or_none

X = mx.zeros((3, 4), mx.int64)
U = mx.zeros(3, mx.uint64)
I = mx.array([0, 1])  # noqa: E741
CONTAINS_ITSELF = []
CONTAINS_ITSELF += [CONTAINS_ITSELF, CONTAINS_ITSELF]
ENDS_IN_ITSELF = [[1]]
ENDS_IN_ITSELF += [ENDS_IN_ITSELF, ENDS_IN_ITSELF]


# The call, the exception, the op that its message names, and what else it must say.
CASES = {
    "updates-do-not-broadcast": (
        lambda: s64.at(X)[I].add(mx.ones(3)),
        ValueError, "at.add", "(3)", "(2,4)", "Reshape"),
    "updates-have-more-axes": (
        lambda: s64.scatter(U, I, mx.ones((2, 2))),
        ValueError, "scatter", "(2,2)", "(2)"),
    "empty-updates": (
        lambda: s64.scatter(U, I, mx.ones(0)),
        ValueError, "scatter", "(0)"),
    "updates-for-no-indices": (
        lambda: s64.scatter(U, I[:0], mx.ones(2)),
        ValueError, "scatter", "(2)", "(0)"),
    "indices-do-not-broadcast": (
        lambda: s64.at(X)[I, mx.arange(3)].maximum(1),
        ValueError, "at.maximum", "(2) (3)", "one shape"),
    "float-index": (
        lambda: s64.at(X)[mx.array([1.0])].set(1),
        IndexError, "at.set", "float32", "astype"),
    "float64-index": (
        lambda: s64.at(X)[np.array([1.0])].get(),
        IndexError, "at.get", "float64", "astype"),
    "floats-in-a-list": (
        lambda: s64.at(X)[[0, 1.5]].set(1),
        IndexError, "at.set", "float32", "integers"),
    "float-as-index": (
        lambda: s64.at(X)[1.0].set(1),
        TypeError, "at.set", "1.0", "Pass an int"),
    "mask-of-another-shape": (
        lambda: s64.at(X)[:, [True]].set(1),
        IndexError, "at.set", "(1,)", "axis 1", "Give it shape (4,)"),
    "masks-of-other-counts": (
        lambda: s64.at(X)[[True] * 3, [True] * 4].set(1),
        ValueError, "at.set", "(3) (4)"),
    "mask-too-large-to-count": (
        lambda: s64.at(huge(2**16, 2**15))[huge(2**16, 2**15) > 0].get(),
        ValueError, "at.get", "(65536, 32768)", "where="),
    "counting-a-traced-mask": (
        lambda: mx.compile(lambda i: s64.at(U)[i > 0].add([1, 2]))(U),
        ValueError, "at.add", "how many", "mx.compile", "where="),
    "counting-a-batched-mask": (
        lambda: mx.vmap(lambda i: s64.at(i)[i > 0].get())(X),
        ValueError, "at.get", "mx.vmap", "where="),
    "two-ellipses": (
        lambda: s64.at(X)[..., ...].add(1),
        IndexError, "at.add", "not 2", "':'"),
    "zero-step": (
        lambda: s64.at(X)[::0].add(1),
        ValueError, "at.add", "step", "0"),
    "float-bound": (
        lambda: s64.at(X)[:1.5].add(1),
        TypeError, "at.add", "1.5", "ints"),
    "int-out-of-range-whatever-the-mode": (
        lambda: s64.at(X)[None, I, -5].add(1, mode="clip"),
        IndexError, "at.add", "-5", "axis 1 of size 4", "as an array"),
    "int-past-64-bits": (
        lambda: s64.at(X)[2**64].add(1),
        IndexError, "at.add", str(2**64)),
    "listed-index-past-64-bits": (
        lambda: s64.at(X)[[0, 2**64]].add(1),
        ValueError, "at.add", str(2**64), "int64"),
    "endless-range": (
        lambda: s64.at(X)[range(10**30)].add(1),
        ValueError, "at.add", "range", str(2**31 - 1)),
    "list-within-itself": (
        lambda: s64.at(X)[I].add(CONTAINS_ITSELF),
        ValueError, "at.add", "list", "levels"),
    "ragged-updates": (
        lambda: s64.at(X)[I].add([[1, 2], [3]]),
        ValueError, "at.add", "[[1, 2], [3]]", "alike"),
    "ragged-index": (
        lambda: s64.at(X)[[0, [1]]].add(1),
        ValueError, "at.add", "[0, [1]]", "alike"),
    "ragged-arrays": (
        lambda: s64.at(X)[[I, U]].add(1),
        ValueError, "at.add", "differ in shape"),
    "text-in-a-list": (
        lambda: s64.at(X)[I].add([1, "2"]),
        TypeError, "at.add", "'2'", "number"),
    "numpy-objects": (
        lambda: s64.at(X)[I].add(np.array([None])),
        TypeError, "at.add", "ndarray"),
    "numpy-date": (
        lambda: s64.at(X)[I].add(np.datetime64(1, "s")),
        TypeError, "at.add", "datetime64"),
    "complex-update": (
        lambda: s64.at(X)[I].add(1j),
        TypeError, "at.add", "1j", "real"),
    "listed-int-too-high": (
        lambda: s64.at(mx.zeros(2, mx.int8))[I].add([1, 128]),
        ValueError, "at.add", "128", "int8", "-128 to 127"),
    "listed-nan": (
        lambda: s64.at(U)[I].add([5, float("nan")]),
        ValueError, "at.add", "nan"),
    "range-too-high": (
        lambda: s64.at(mx.zeros(2, mx.uint8))[I].add(range(255, 257)),
        ValueError, "at.add", "256", "uint8"),
    "int-past-every-float": (
        lambda: s64.at(mx.zeros(2))[I].add(10**400),
        ValueError, "at.add", "1329 bits", "float32"),
    "fill-too-low": (
        lambda: s64.at(U)[I].get(fill_value=-1),
        ValueError, "at.get", "-1", "fill_value", "uint64"),
    "fill-does-not-broadcast": (
        lambda: s64.at(U)[I].get(fill_value=U),
        ValueError, "at.get", "fill_value of shape (3)", "(2)"),
    "where-does-not-broadcast": (
        lambda: s64.at(U)[I].add(1, where=U > 0),
        ValueError, "at.add", "where of shape (3)", "(2)"),
    "integer-where": (
        lambda: s64.at(U)[I].add(1, where=I),
        TypeError, "at.add", "int32", "astype(mx.bool_)"),
    "array-as-flag": (
        lambda: s64.scatter(U, I, 1, unique_indices=I),
        TypeError, "scatter", "unique_indices", "True or False"),
    "dividing-bools": (
        lambda: s64.at(U > 0)[I].divide(1),
        TypeError, "at.divide", "bool", "float32"),
    "subtracting-bools": (
        lambda: s64.at(U > 0)[...].subtract(True),
        TypeError, "at.subtract", "bool", "bitwise_xor"),
    "bits-of-floats": (
        lambda: s64.at(mx.zeros(2, mx.bfloat16))[I].bitwise_or(1),
        TypeError, "at.bitwise_or", "bfloat16", "integer"),
    "too-many-indices": (
        lambda: s64.at(X)[I, :, I].add(1),
        IndexError, "at.add", "3", "(3, 4)", "at most 2"),
    "string-index": (
        lambda: s64.at(X)["a"].add(1),
        TypeError, "at.add", "'a'", "mx.array"),
    "axis-too-high": (
        lambda: s64.scatter_add(X, I, 1, axis=2),
        ValueError, "scatter_add", "2", "(3, 4)", "-2 to 1"),
    "axis-too-low": (
        lambda: s64.scatter_max(X, I, 1, axis=-3),
        ValueError, "scatter_max", "-3"),
    "axis-of-a-scalar": (
        lambda: s64.scatter_min(X[0, 0], I, 1),
        ValueError, "scatter_min", "()", "Reshape"),
    "float-axis": (
        lambda: s64.scatter_prod(X, I, 1, axis=1.0),
        TypeError, "scatter_prod", "1.0", "int"),
    "unknown-mode": (
        lambda: s64.at(X)[I].add(1, mode="wrap"),
        ValueError, "at.add", "'wrap'", "'clip'"),
    "array-as-mode": (
        lambda: s64.at(X)[I].add(1, mode=np.arange(2)),
        ValueError, "at.add", "ndarray"),
    "unknown-stream": (
        lambda: s64.at(X)[I].add(1, stream="cpu"),
        TypeError, "at.add", "'cpu'", "mx.cpu"),
    "absent-device": (
        lambda: s64.at(X)[I].add(1, stream=mx.Device(mx.cpu, 3)),
        ValueError, "at.add", "Device(cpu, 3)", "stream=mx.cpu"),
    "int-too-high": (
        lambda: s64.at(X)[I].add(2**63),
        ValueError, "at.add", str(2**63), "int64", str(2**63 - 1)),
    "int-too-low": (
        lambda: s64.at(X)[I].add(-(2**63) - 1),
        ValueError, "at.add", str(-(2**63) - 1)),
    "int-too-high-for-uint64": (
        lambda: s64.at(U)[I].set(2**64),
        ValueError, "at.set", str(2**64), "uint64"),
    "negative-int-for-uint64": (
        lambda: s64.at(U)[I].add(-1),
        ValueError, "at.add", "-1", "uint64", "from 0"),
    "int-too-long-to-print": (
        lambda: s64.at(X)[I].add(1 << 20_000),
        ValueError, "at.add", "20001 bits"),
    "long-int-in-a-list": (
        lambda: s64.at(X)[I].add([[10**5000], 1]),
        ValueError, "at.add", "16610 bits"),
    "long-int-in-a-range": (
        lambda: s64.at(X)[range(10**5000)].add(1),
        ValueError, "at.add", "range(0, <an int of 16610 bits>"),
    "long-int-in-an-option": (
        lambda: s64.at(X)[I].add(1, mode={1: (10**5000,)}),
        ValueError, "at.add", "16610 bits"),
    "list-that-ends-in-itself": (
        lambda: s64.at(X)[I].add(ENDS_IN_ITSELF),
        ValueError, "at.add", "list", "levels"),
    "traced-axis": (
        lambda: mx.compile(lambda i: s64.scatter(U, I, 1, i[0]))(I),
        TypeError, "scatter", "shape () and dtype mlx.core.int32", "do not trace"),
    "traced-slice-bound": (
        lambda: mx.vmap(lambda i: s64.at(U)[:i].add(1))(I),
        TypeError, "at.add", "mx.array of shape ()", "index array"),
    "traced-items": (
        lambda: mx.compile(lambda i: s64.at(U)[[i, i[0]]].add(1))(I),
        ValueError, "at.add", "[<mx.array of shape (2,)", "differ in shape"),
    "float-too-high": (
        lambda: s64.at(X)[I].add(1e30),
        ValueError, "at.add", "1e+30"),
    "nan": (
        lambda: s64.at(X)[I].add(float("nan")),
        ValueError, "at.add", "nan"),
    "no-updates": (
        lambda: s64.at(X)[I].bitwise_or(None),
        TypeError, "at.bitwise_or", "None", "mx.array"),
    "numpy-operand": (
        lambda: s64.at(np.arange(2)),
        TypeError, "at", "ndarray", "mx.array"),
    "bits-of-float64": (
        lambda: s64.at(mx.array([0.0], mx.float64))[I].bitwise_and(1),
        TypeError, "at.bitwise_and", "float64", "integer"),
    "complex-updates-for-float64": (
        lambda: s64.at(mx.array([0.0], mx.float64))[I].add(np.array([1j])),
        TypeError, "at.add", "ndarray", "real"),
    "int-past-every-complex": (
        lambda: s64.at(mx.zeros(2, mx.complex64))[I].add([1j, 10**400]),
        ValueError, "at.add", "1329 bits", "complex64"),
    "text-as-deterministic": (
        lambda: s64.at(X)[I].get(deterministic="no"),
        TypeError, "at.get", "'no' as deterministic", "True or False"),
    "more-positions-than-set-can-number": (
        lambda: s64.at(X)[huge(2**16, 1), huge(2**16)].set(1),
        ValueError, "at.set", "(65536,65536)", str(2**32 - 1), "Split"),
    "more-updates-than-a-grid": (
        lambda: s64.at(mx.zeros((1, 2**20), mx.int64))[huge(2**17)].add(1),
        ValueError, "at.add", str(2**36), "Split"),
    "more-positions-than-64-bits": (
        lambda: s64.at(X)[huge(2**16, 2**16, 1, 1), huge(2**16, 2**16)].add(1),
        ValueError, "at.add", "Split"),
    "a-result-past-any-memory": (
        lambda: s64.at(huge(2**30, 2**20))[I].add(1),
        ValueError, "at.add", "(1073741824,1048576)", "limit", "Split"),
    "raise-while-compiling": (
        lambda: mx.compile(lambda i: s64.at(X)[i].add(1, mode="raise"))(I),
        ValueError, "at.add", "mx.compile", "mode='drop'"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_bad_input(stream, case):
    check_error(*CASES[case])


def test_the_first_index_past_either_end_raises(stream):
    for index in (3, -4):
        for form, options in [(index, {}), ([0, index], {"mode": "raise"})]:
            add = functools.partial(s64.at(U)[form].add, 1, **options)
            check_error(add, IndexError, "at.add", f"Index {index} ", "size 3")
    assert s64.at(U)[[2, -3]].add(1, mode="raise").tolist() == [1, 0, 1]


def test_float64_updates_need_the_cpu(gpu):
    updates = mx.array([2.0**40 + 1], mx.float64)
    with pytest.raises(ValueError, match=r"^\[scatter\] .*float64.*stream=mx.cpu"):
        s64.scatter(U, I, updates, stream=gpu)
    with pytest.raises(ValueError, match=r"^\[scatter\] .*float64.*stream=mx.cpu"):
        s64.scatter(U, I[:, None], [updates, updates], stream=gpu)
    assert s64.scatter(U, I, updates, stream=mx.cpu).tolist() == [2**40 + 1] * 2 + [0]


@given(
    junk=JUNK,
    role=st.sampled_from(["index", "updates", "where", "mode", "unique_indices"]),
    dtype=st.sampled_from(
        [mx.uint64, mx.int8, mx.bool_, mx.float16, mx.float64, mx.complex64]
    ),
)
def test_any_value_works_or_raises_an_error_that_names_the_op(
    stream, junk, role, dtype
):
    arguments = {"index": I, "updates": 1, role: junk}
    x, index = X.astype(dtype, stream=mx.cpu), arguments.pop("index")
    result = result_or_none("at.set", lambda: s64.at(x)[index].set(**arguments))
    if result is not None:
        mx.eval(result)
        assert (result.shape, result.dtype) == (X.shape, dtype)


def test_at_is_not_iterable():
    with pytest.raises(TypeError, match="not iterable"):
        iter(s64.at(X))
