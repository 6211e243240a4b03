"""Keras' scatters are exact, stay on their stream, and run in our kernels."""

import keras
import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from keras import ops
from op_calls import BIG

from reference import DTYPES

UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def int64(values):
    return np.array(values, np.int64)


def incremented(values):
    variable = keras.Variable(values)
    variable.assign_add([1, 1])
    return variable.value


# Without the patch, Keras narrows each of these to 32 bits.
NARROWED = [
    (lambda a: ops.scatter([[1], [1]], a([BIG, 3]), (2,)), [0, BIG + 3]),
    (lambda a: ops.scatter_update(a([0, 0]), [[1]], a([BIG])), [0, BIG]),
    (lambda a: ops.scatter_update(a([5, 5]), [[1]], a([BIG]), "max"), [5, BIG]),
    (lambda a: ops.segment_sum(a([BIG, 3]), int64([0, 0]), 1), [BIG + 3]),
    (lambda a: ops.bincount([0, 0], weights=a([BIG, 3])), [BIG + 3]),
    (lambda a: ops.diag(a([BIG])), [[BIG]]),
    (lambda a: ops.diagflat(a([BIG])), [[BIG]]),
    (lambda a: ops.cumsum(a([BIG, 3])), [BIG, BIG + 3]),
    (lambda a: incremented(a([BIG, 2])), [BIG + 1, 3]),
]


@pytest.mark.quick("keras.patch", dtype="int64")
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("call", "wanted"), NARROWED)
def test_what_keras_narrows_keeps_64_bits(stream, call, wanted, dtype):
    result = call(lambda values: np.array(values, dtype))
    assert (result.tolist(), ops.dtype(result)) == (wanted, dtype)


IDS = int64([1, 1, 0, 2])
SCATTERS = {
    "scatter": lambda x: ops.scatter(IDS[:, None], x, (3,)),
    **{
        f"scatter_update-{how}": lambda x, how=how: ops.scatter_update(
            x, IDS[:, None].astype("int32"), x, how
        )
        for how in (None, *UFUNCS)
    },
    **{
        name: lambda x, name=name: getattr(ops, name)(x, IDS, 3)
        for name in ("segment_sum", "segment_prod", "segment_max", "segment_min")
    },
    "bincount": lambda x: ops.bincount(IDS, x),
    "diag": ops.diag,
    "diagflat": ops.diagflat,
    "eye": lambda x: ops.eye(3, 2, dtype=x.dtype),
    "identity": lambda x: ops.identity(3, x.dtype),
    "matrix_power": lambda x: ops.matrix_power(x.reshape(2, 2), 0),
    "fold": lambda x: ops.fold(x.reshape(1, 2, 2), (1, 3), (1, 2)),
}


@pytest.mark.parametrize("dtype", [*DTYPES, "complex64"])
@pytest.mark.parametrize("name", SCATTERS)
def test_each_dtype_scatters_as_floats_do(stream, name, dtype):
    x = np.array([3, 5, 7, 2])
    wanted = np.array(SCATTERS[name](x.astype("float32"))).astype(dtype)
    if name == "scatter_update-None":
        # MLX's own lets any of the duplicates win.
        wanted[1] = 5
    got = np.array(SCATTERS[name](x.astype(dtype)))
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.simulator
@pytest.mark.parametrize("device", ["gpu", "cpu"])
@pytest.mark.parametrize("dtype", [*DTYPES, "complex64"])
@pytest.mark.parametrize("name", SCATTERS)
def test_our_kernels_run_unless_the_cpu_is_asked_for(name, dtype, device):
    import metalsim

    with keras.device(device), metalsim.counters() as counted:
        mx.eval(SCATTERS[name](np.array([3, 5, 7, 2], dtype)))
    assert (counted.dispatches > 0) == (device == "gpu")


def test_the_example_in_keras_docs(stream):
    result = ops.scatter(int64([[1], [3], [4], [7]]), int64([9, 10, 11, 12]), (8,))
    assert (result.tolist(), result.dtype) == ([0, 9, 0, 10, 11, 0, 0, 12], mx.int64)


@settings(max_examples=60)
@given(st.data(), st.sampled_from(DTYPES), st.sampled_from([None, *UFUNCS]))
def test_scatter_update_matches_numpy(stream, data, dtype, reduction):
    depth, count = data.draw(st.integers(1, 3)), data.draw(st.integers(0, 9))
    x = data.draw(arrays(dtype, (3, 3, 3)))
    indices = data.draw(arrays("int64", (count, depth), elements=st.integers(-3, 2)))
    updates = data.draw(arrays(dtype, (count, *x.shape[depth:])))
    operand, wanted = ops.array(x), x.copy()
    if reduction is None:
        wanted[tuple(indices.T)] = updates
    else:
        UFUNCS[reduction].at(wanted, tuple(indices.T), updates)
    result = ops.scatter_update(operand, indices, updates, reduction)
    assert result.tolist() == wanted.tolist()
    assert operand.tolist() == x.tolist()


@pytest.mark.parametrize("dtype", [*DTYPES, "float32", "int32"])
def test_a_stray_64_bit_index_is_dropped(stream, dtype):
    ids, x = int64([2**32, 1, -(2**50), 2**63 - 1]), np.array([3, 5, 7, 2], dtype)
    assert ops.scatter(ids[:, None], x, (2,)).tolist() == [0, 5]
    assert ops.scatter_update(x[:2], ids[:, None], x + 1).tolist() == [3, 6]
    assert ops.segment_sum(x, ids, 2).tolist() == [0, 5]


@pytest.mark.parametrize("id_dtype", ["int8", "int32", "int64"])
def test_a_negative_segment_is_dropped(stream, id_dtype):
    result = ops.segment_max(int64([BIG, 3]), np.array([-1, 0], id_dtype), 300)
    assert result.tolist() == [3] + [-(2**63)] * 299


def test_an_empty_segment_of_floats_is_infinite(stream):
    assert ops.segment_min(np.ones(1), int64([1])).tolist() == [np.inf, 1]


@pytest.mark.parametrize(
    "options",
    [{}, {"padding": 1}, {"stride": 2, "padding": (2, 1)}, {"dilation": (1, 2)}],
    ids=str,
)
def test_fold_sums_its_patches(stream, options):
    shape = ops.unfold(np.zeros((2, 3, 5, 6)), (3, 2), **options).shape
    x = np.random.default_rng(0).integers(0, 99, shape)
    small = np.array(ops.fold(x.astype("int32"), (5, 6), (3, 2), **options), "int64")
    assert (
        ops.fold(x * BIG, (5, 6), (3, 2), **options).tolist() == (small * BIG).tolist()
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[0]], [1], "sum"), ValueError, "Invalid reduction"),
        (([[0]], [1, 2, 3]), ValueError, r"\[keras.ops.scatter_update\].*\(3,?\)"),
        (([[0, 0]], [1]), IndexError, r"\[keras.ops.scatter_update\]"),
        (([[0]], [2**63]), OverflowError, "too large|out of bounds"),
    ],
)
def test_bad_updates(stream, arguments, error, message):
    with pytest.raises(error, match=message):
        ops.scatter_update(int64([1, 2]), *arguments)


def test_gradients_pass_through_a_scatter_with_64_bit_indices(stream):
    def loss(x):
        return ops.scatter(IDS[:, None], x, (3,)) * ops.array([1.0, 2.0, 3.0])

    assert ops.grad(loss)(np.ones(4)).tolist() == [2, 2, 1, 3]


def test_a_complex_sort_has_a_gradient(stream):
    def loss(x):
        return ops.real(ops.sort(x * (1 + 0j))) * ops.array([1.0, 2.0, 3.0])

    assert ops.grad(loss)(np.array([5.0, 9.0, 1.0])).tolist() == [2, 3, 1]


@pytest.mark.parametrize(
    "pick",
    [
        lambda is_on: ops.take(ops.cast(is_on, "int64") * 4, int64([1, 0])),
        lambda is_on: ops.select([is_on], [int64([4, 4])], 0)[mx.array([1, 0])],
        lambda is_on: ops.sort(ops.where(is_on, int64([4, 4]), 0)),
    ],
)
def test_no_gradient_goes_through_a_64_bit_gather(stream, pick):
    gradient = ops.grad(lambda x: x * ops.cast(pick(x > 0), "float32"))
    assert gradient(np.array([1.0, -1.0])).tolist() == [0, 4]
