"""Bad input fails at the call, naming the op, the value and a remedy."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64

X = mx.zeros((3, 4), mx.int64)
U = mx.zeros(3, mx.uint64)
I = mx.array([0, 1])  # noqa: E741


def huge(*shape):
    return mx.broadcast_to(mx.array(0), shape)


# The call, the exception, how its message starts, and what else it says.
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
    "mask": (
        lambda: s64.at(U)[mx.array([True, False, True])].set(1),
        IndexError, "at.set", "bool", "positions"),
    "too-many-indices": (
        lambda: s64.at(X)[I, :, I].add(1),
        IndexError, "at.add", "3", "(3, 4)", "at most 2"),
    "string-index": (
        lambda: s64.at(X)["a"].add(1),
        TypeError, "at.add", "'a'", "mx.array"),
    "nested-tuple": (
        lambda: s64.at(X)[(I, I), I].add(1),
        TypeError, "at.add", "tuple"),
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
    "narrow-operand": (
        lambda: s64.scatter_add(mx.zeros(2, mx.int32), I, 1),
        TypeError, "scatter_add", "int32", "astype"),
    "more-positions-than-tickets": (
        lambda: s64.at(X)[huge(2**16, 1), huge(2**16)].set(1),
        ValueError, "at.set", "(65536,65536)", str(2**32 - 1), "Split"),
    "more-updates-than-a-grid": (
        lambda: s64.at(mx.zeros((1, 2**20), mx.int64))[huge(2**17)].add(1),
        ValueError, "at.add", str(2**36), "Split"),
    "more-positions-than-64-bits": (
        lambda: s64.at(X)[huge(2**16, 2**16, 1, 1), huge(2**16, 2**16)].add(1),
        ValueError, "at.add", "Split"),
    "raise-while-compiling": (
        lambda: mx.compile(lambda i: s64.at(X)[i].add(1, mode="raise"))(I),
        ValueError, "at.add", "mx.compile", "mode='drop'"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_bad_input(stream, case):
    call, exception, op, *fragments = CASES[case]
    with pytest.raises(exception) as raised:
        call()
    message = str(raised.value)
    assert message.startswith(f"[{op}] ")
    assert [fragment for fragment in fragments if fragment not in message] == []


def test_float64_updates_need_the_cpu(gpu):
    updates = mx.array([2.0**40 + 1], mx.float64)
    with pytest.raises(ValueError, match=r"^\[scatter\] .*float64.*stream=mx.cpu"):
        s64.scatter(U, I, updates, stream=gpu)
    assert s64.scatter(U, I, updates, stream=mx.cpu).tolist() == [2**40 + 1] * 2 + [0]


def test_at_is_not_iterable():
    with pytest.raises(TypeError, match="not iterable"):
        iter(s64.at(X))
