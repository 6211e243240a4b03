"""The ends of the 64-bit ranges, against Python's and NumPy's integers."""

import math
import operator

import keras
import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from keras import ops
from op_calls import BIG

from reference import DTYPES, full_range

few_examples = settings(max_examples=40)

TOP = 2**64 - 3
# The pair that takes Euclid longest, in each range.
FIBONACCI = [4660046610375530309, 7540113804746346429, 12200160415121876738]


def integers(dtype):
    limits = np.iinfo(dtype)
    ends = [limits.min, limits.max, 0, 1, max(-1, limits.min), 2**32, 2**53 + 1]
    ends = [end for end in ends if end <= limits.max]
    return st.sampled_from(ends) | st.integers(limits.min, limits.max)


def column(dtype, shape=8):
    return arrays(dtype, shape, elements=integers(dtype))


def wrapped(values, dtype):
    return np.array([v % 2**64 for v in values], "uint64").view(dtype).tolist()


BINARY = {
    "floor_divide": lambda a, b: b and a // b,
    "mod": lambda a, b: b and a % b,
    "fmod": lambda a, b: b and abs(a) % abs(b) * (-1 if a < 0 else 1),
    "gcd": math.gcd,
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BINARY)
@few_examples
@given(st.data())
def test_division(stream, name, dtype, data):
    a, b = data.draw(column(dtype)), data.draw(column(dtype))
    wanted = wrapped(map(BINARY[name], a.tolist(), b.tolist()), dtype)
    assert getattr(ops, name)(a, b).tolist() == wanted


def test_the_hardest_divisions(stream):
    least = np.array([-(2**63)])
    assert ops.floor_divide(least, -1).tolist() == [-(2**63)]
    assert ops.mod(least, -1).tolist() == ops.fmod(least, -1).tolist() == [0]
    numbers = np.array(FIBONACCI, "uint64")
    assert ops.gcd(numbers[:2], numbers[1:]).tolist() == [1, 1]


@pytest.mark.parametrize("dtype", DTYPES)
@few_examples
@given(st.data(), st.integers(-21, 2))
def test_round(stream, dtype, data, decimals):
    x = np.append(data.draw(column(dtype)), np.array([5, 15, 25, 250], dtype))
    wanted = wrapped((round(v, decimals) for v in x.tolist()), dtype)
    assert ops.round(x, decimals).tolist() == wanted


COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "greater_equal": operator.ge,
}


@few_examples
@given(column("uint64"), column("int64"), st.sampled_from(list(COMPARISONS)))
def test_comparisons_go_by_value(stream, a, b, name):
    b[:2] = (a[:2] >> 1).astype("int64")
    a[:2] = (a[:2] >> 1) + np.array([0, 1], "uint64")
    for x, y in [(a, b), (b, a), (a, int(a[2])), (-1, a)]:
        assert getattr(ops, name)(x, y).tolist() == COMPARISONS[name](x, y).tolist()


def test_closeness_is_of_the_exact_difference(stream):
    a, b = np.array([[TOP, 0, 5], [TOP + 1, TOP, 5]], "uint64")
    assert ops.isclose(a, b, 0, 1).tolist() == [True, False, True]
    assert ops.isclose(b, a, 0, 0).tolist() == [False, False, True]
    assert not ops.allclose(np.array([2**63 - 1]), np.array([-(2**63)]), 0, 2)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("source", ["float16", "bfloat16", "float32"])
def test_a_cast_from_floats_saturates(stream, source, dtype):
    limits = np.iinfo(dtype)
    x = ops.cast([np.nan, np.inf, -np.inf, 2.0**64, -(2.0**64), 2.75, -2.75], source)
    ends = [limits.max, limits.min]
    assert ops.cast(x, dtype).tolist() == [0, *ends, *ends, 2, max(-2, limits.min)]


@few_examples
@given(st.data(), st.sampled_from([*DTYPES, "int8", "uint32"]), st.sampled_from(DTYPES))
def test_saturate_cast(stream, data, one, other):
    for source, target in [(one, other), (other, one)]:
        x, limits = data.draw(column(source)), np.iinfo(target)
        wanted = [min(max(v, limits.min), limits.max) for v in x.tolist()]
        assert ops.saturate_cast(x, target).tolist() == wanted


UNSIGNED = np.array([5], "uint64")


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.convert_to_tensor(TOP, "uint64"),
        lambda: ops.convert_to_tensor([1.0, TOP], "uint64"),
        lambda: ops.convert_to_tensor([1, np.uint64(TOP)], "uint64"),
        lambda: ops.add(UNSIGNED, TOP - 5),
        lambda: ops.full((1,), TOP, "uint64"),
        lambda: ops.max(UNSIGNED, initial=TOP),
        lambda: ops.min(UNSIGNED[:0], initial=TOP),
        lambda: ops.pad(UNSIGNED, [[0, 1]], constant_values=TOP),
        lambda: ops.unique(UNSIGNED, size=2, fill_value=TOP),
        lambda: ops.right_shift(TOP, UNSIGNED - 5),
        lambda: ops.arange(TOP - 4, TOP + 1, 2, "uint64"),
        lambda: ops.scatter_update(UNSIGNED, [[0]], [TOP]),
        lambda: ops.segment_min(UNSIGNED, np.array([0]), 2) - 2,
        lambda: keras.Variable(UNSIGNED).assign_sub(np.array([8])),
        lambda: keras.Variable(UNSIGNED).assign_add([-8]),
        lambda: keras.Variable([TOP - 2], dtype="uint64").assign_add(2.0),
        lambda: keras.random.randint((1,), TOP, TOP + 1, "uint64", seed=1),
    ],
)
def test_python_ints_past_int64(stream, call):
    assert ops.ravel(call())[-1].item() == TOP


def test_what_has_no_dtype_stays_32_bit(stream):
    made = [
        ops.array(1),
        ops.array([1]),
        ops.arange(2),
        ops.add(1, 2),
        ops.argmax([BIG]),
    ]
    assert {x.dtype for x in made} == {mx.int32}
    assert ops.add(np.int32([1]), np.uint32([1])).dtype == mx.int32
    assert ops.array([BIG]).tolist() == [BIG]
    with pytest.raises(OverflowError, match="int32"):
        ops.array(BIG)


def test_float64_stays_float32_when_symbolic_too(stream):
    for function in (ops.mean, ops.sqrt, lambda x: ops.add(x, np.ones(1))):
        for dtype in ("float64", "int64"):
            assert function(np.ones(1, dtype)).dtype == mx.float32
            assert function(keras.KerasTensor((1,), dtype)).dtype == "float32"
    assert ops.top_k(keras.KerasTensor((1,), "float64"), 1)[0].dtype == "float32"
    keras.config.set_floatx("float64")
    try:
        assert keras.backend.result_type("int64", float) == "float32"
    finally:
        keras.config.set_floatx("float32")


def test_float64_becomes_int64_without_float32(stream):
    for x in (np.array([float(BIG)]), mx.array([float(BIG)], mx.float64), [float(BIG)]):
        assert ops.cast(x, "int64").tolist() == [BIG]


@few_examples
@given(st.data(), st.sampled_from(DTYPES), st.integers(1, 9), st.booleans())
def test_ranges(stream, data, dtype, count, endpoint):
    start, stop = data.draw(integers(dtype)), data.draw(integers(dtype))
    step = (stop - start) // count or 1
    assert ops.arange(start, stop, step, dtype).tolist() == [*range(start, stop, step)]
    parts = max(count - endpoint, 1)
    wanted = [start + (stop - start) * i // parts for i in range(count)]
    assert ops.linspace(start, stop, count, endpoint, dtype=dtype).tolist() == wanted


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((0, 5, 0), ValueError),
        ((0, BIG), ValueError),
        ((2**63 - 1, 2**63 + 1), OverflowError),
    ],
)
def test_an_impossible_range(stream, arguments, error):
    with pytest.raises(error):
        ops.arange(*arguments, dtype="int64")


def test_randint_covers_a_range_across_2_to_the_63(stream):
    drawn = keras.random.randint((99,), 2**63 - 2, 2**63 + 2, "uint64", seed=1)
    assert set(drawn.tolist()) == set(range(2**63 - 2, 2**63 + 2))


PRODUCTS = [
    ("matmul", [(3,), (3,)]),
    ("matmul", [(3,), (2, 3, 4)]),
    ("matmul", [(2, 4, 3), (3,)]),
    ("matmul", [(2, 1, 4, 3), (5, 3, 2)]),
    ("matmul", [(2, 0), (0, 3)]),
    ("matmul", [(0, 2), (2, 3)]),
    # Summed in more than one part.
    ("matmul", [(200, 120), (120, 200)]),
    ("dot", [(), (2, 3)]),
    ("dot", [(2, 3), (3,)]),
    ("dot", [(2, 4, 3), (5, 3, 2)]),
    ("inner", [(2, 3), (4, 3)]),
    ("inner", [(2, 3), ()]),
    ("tensordot", [(2, 3), (4,), 0]),
    ("tensordot", [(2, 3, 4), (3, 4, 2), 2]),
    ("tensordot", [(2, 3, 4), (4, 2), [[0, -1], [1, 0]]]),
    ("tensordot", [(2, 3), (4, 2), [0, 1]]),
    ("einsum", ["ij,jk,kl", (2, 3), (3, 4), (4, 2)]),
    ("einsum", ["b a, aB", (2, 3), (3, 4)]),
    ("einsum", ["iij,jkl->ki", (2, 2, 3), (3, 4, 2)]),
    ("einsum", ["a...b,...b->...a", (2, 5, 1, 3), (4, 3)]),
    ("einsum", ["...i,...i", (2, 1), (2, 3)]),
    ("einsum", ["i,i,i,->", (3,), (3,), (3,), ()]),
]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("name", "template"), PRODUCTS, ids=str)
def test_products_wrap_as_numpys_do(stream, name, template, dtype):
    rng = np.random.default_rng(0)
    arguments = [
        full_range(rng, x, dtype) if isinstance(x, tuple) else x for x in template
    ]
    got, wanted = getattr(ops, name)(*arguments), getattr(np, name)(*arguments)
    np.testing.assert_array_equal(np.array(got), wanted, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_index_past_32_bits_does_not_wrap_into_range(stream, dtype):
    far, x = np.array([2**32], dtype), np.array([7.0, 8.0, 9.0])
    assert ops.one_hot(far, 3).tolist() == [[0, 0, 0]]
    assert ops.multi_hot(far, 3).tolist() == [0, 0, 0]
    assert ops.in_top_k(far, x[None], 3).tolist() == [False]
    assert ops.sparse_categorical_crossentropy(far, x[None], True).tolist() == [0]
    assert ops.take(x, far).tolist() == ops.take_along_axis(x, far, 0).tolist() == [9]
    for start in (far, list(far), ops.array(far), keras.Variable(far)):
        assert ops.slice(x, start, [1]).tolist() == [9]
        assert ops.slice_update(x, start, [0]).tolist() == [7, 8, 0]
    assert ops.switch(far[0], [lambda: "first", lambda: "last"]) == "last"


def test_an_embedding_clips_a_large_id():
    layer = keras.layers.Embedding(3, 2)
    for ids in (np.int64([2**32 + 1, 1]), np.uint64([2**63, 1])):
        assert layer(ids).tolist() == layer.embeddings.numpy()[[2, 1]].tolist()


def test_a_large_length_or_coordinate_does_not_wrap():
    scores, labels = np.float32([[[0, 1], [1, 0], [0, 1]]]), np.int64([[1]])
    for call in (
        lambda n: ops.ctc_loss(labels, scores, np.int64([1]), np.int64([n])),
        lambda n: ops.ctc_decode(scores, np.int64([n]))[0],
        lambda n: ops.image.map_coordinates(scores[0], np.int64([[n], [0]]), 0),
    ):
        assert call(2**32 + 1).tolist() == call(3).tolist() != call(1).tolist()
    far = np.int64([[2**32 + 1]])
    assert ops.image.map_coordinates([5.0, 6, 7], far, 0, "wrap").tolist() == [7]


def test_a_segment_sum_keeps_the_dtype_of_small_integers():
    assert ops.segment_sum(np.uint8([200, 100]), np.int64([0, 0])).tolist() == [44]
