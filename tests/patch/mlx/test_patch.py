"""Unchanged MLX programs under `patch()`."""

import array

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from graphs import pending_nodes
from mlx_versions import MLX, needs_mlx
from programs import python
from reference import DTYPES, assert_same, expected, to_mlx, to_numpy, values_for
from scopes import check_scopes

BIG = 2**40 + 1
# The dtypes that MLX's own GPU scatter rejects.
UNSUPPORTED = [*DTYPES, "complex64"]


def drawn(rng, shape, dtype, method="set"):
    """With no NaN or infinity, on which MLX and NumPy differ."""
    return np.nan_to_num(values_for(method, rng, shape, dtype), posinf=1, neginf=1)


def replaceable():
    names = ["put_along_axis", "eye", "identity", "diag", "sort", "partition", "topk"]
    names += ["take", "take_along_axis", "diagonal", "export_function"]
    members = [vars(mx.array)[name] for name in ("at", "__setitem__", "__getitem__")]
    return members + [getattr(mx, name) for name in names]


@pytest.fixture
def patched(stream):
    with s64.patch():
        yield


@pytest.mark.cpu_only
def test_importing_patches_nothing():
    program = """
import mlx.core as mx
def state(): return [dict(vars(mx)), dict(vars(mx.array))]
before = state()
import mlx_scatter64
print(state() == before)
"""
    assert python("-c", program).stdout == "True\n"


def test_patching_twice_and_unpatching():
    originals = replaceable()
    try:
        s64.patch()
        overrides = replaceable()
        assert not set(overrides) & set(originals)
        s64.patch()
        assert replaceable() == overrides
    finally:
        s64.unpatch()
    assert replaceable() == originals
    s64.unpatch()
    assert replaceable() == originals


def test_a_with_block_leaves_mlx_as_it_found_it():
    originals = replaceable()
    with s64.patch():
        overrides = replaceable()
        with s64.patch():
            pass
        assert replaceable() == overrides != originals
    with pytest.raises(KeyError), s64.patch():
        raise KeyError
    assert replaceable() == originals


def test_overlapping_scopes():
    originals = replaceable()
    check_scopes(s64.patch, s64.unpatch, lambda: replaceable() != originals)


@pytest.mark.quick("unpatch")
def test_mlx_is_as_before_after_unpatching(stream):
    x, index = mx.zeros(2, mx.int64), mx.array([1])
    s64.patch()
    try:
        x[index] = BIG
    finally:
        s64.unpatch()
    assert_same(x, np.array([0, BIG]))
    assert not hasattr(x.at[index], "bitwise_or")
    if stream == mx.gpu:
        with pytest.raises(ValueError, match="GPU scatter does not yet support"):
            x[index] = 1


@pytest.mark.quick("patch", method="add", dtype="int64")
@pytest.mark.usefixtures("patched")
@pytest.mark.parametrize("dtype", [*UNSUPPORTED, "float64"])
@pytest.mark.parametrize(
    "method", ["add", "subtract", "multiply", "maximum", "minimum"]
)
def test_at(method, dtype):
    rng = np.random.default_rng(0)
    x, updates = (drawn(rng, shape, dtype, method) for shape in [(4, 3), (9, 2)])
    rows = rng.integers(-4, 4, 9)
    update = getattr(to_mlx(x).at[mx.array(rows), 1:], method)
    wanted = expected(method, x, np.s_[rows, 1:], updates)
    assert_same(update(to_mlx(updates)), wanted)
    assert_same(update(value=to_mlx(updates)), wanted)


@pytest.mark.usefixtures("patched")
def test_assignment_changes_the_array_in_place():
    x = alias = mx.zeros(4, mx.int64)
    copy = mx.array(x)
    x[mx.array([1, 3])] = BIG
    x[[0, 1]] += mx.array([5, BIG], mx.int64)
    assert alias.tolist() == [5, 2 * BIG, 0, BIG]
    assert copy.tolist() == [0] * 4


@pytest.mark.usefixtures("patched")
def test_a_negative_scalar_wraps_in_uint64_as_it_does_on_the_cpu():
    assert mx.ones(1, mx.uint64).at[mx.array([0])].add(-2).tolist() == [2**64 - 1]


@pytest.mark.usefixtures("patched")
def test_assignment_under_transforms():
    def mark(i):
        x = mx.zeros(2, mx.int64)
        x[i] = BIG
        return x

    marked = mx.compile(mx.vmap(mark))(mx.array([[1], [0]]))
    assert marked.tolist() == [[0, BIG], [BIG, 0]]


@pytest.mark.usefixtures("patched")
@pytest.mark.parametrize("dtype", UNSUPPORTED)
@pytest.mark.parametrize(
    ("shape", "index_shape", "value_shape", "axis"),
    [
        ((5,), (7,), (), 0),
        ((3, 5), (3, 2), (3, 2), 1),
        ((3, 5, 2), (1, 4, 2), (3, 4, 1), -2),
        ((1, 5), (3, 2), (1, 1, 2), -1),
        ((5, 2), (1, 2), (3, 2), 0),
        ((2, 3), (4,), (4,), None),
        ((2, 0), (2, 0), (), 1),
    ],
    ids=str,
)
def test_put_along_axis(shape, index_shape, value_shape, axis, dtype):
    rng = np.random.default_rng(1)
    a, values = (mx.array(drawn(rng, s, dtype)) for s in (shape, value_shape))
    indices = mx.array(rng.integers(-5, 5, index_shape))
    wanted = to_numpy(mx.put_along_axis(a, indices, values, axis, stream=mx.cpu))
    assert_same(mx.put_along_axis(a, indices, values, axis), wanted)
    assert_same(mx.put_along_axis(a, axis=axis, values=values, indices=indices), wanted)


@pytest.mark.usefixtures("patched")
@pytest.mark.parametrize("dtype", UNSUPPORTED)
@pytest.mark.parametrize("k", [0, 2, -1, 9])
def test_eye_identity_and_diag(k, dtype):
    mlx_dtype = getattr(mx, dtype)
    assert_same(mx.eye(3, 4, k, mlx_dtype), np.eye(3, 4, k, dtype))
    assert_same(mx.eye(3, k=k, dtype=mlx_dtype), np.eye(3, k=k, dtype=dtype))
    assert_same(mx.identity(3, dtype=mlx_dtype), np.identity(3, dtype))
    values = drawn(np.random.default_rng(2), (3, 3), dtype)
    # The CPU's diag is MLX's own, which before 0.32.1 rejects an empty vector.
    for a in (values[0], values, *[values[0, :0]] * (MLX >= (0, 32, 1))):
        assert_same(mx.diag(mx.array(a), k=k), np.diag(a, k))


@pytest.mark.usefixtures("patched")
@pytest.mark.parametrize(("dtype", "value"), [(mx.complex64, 2j), (mx.float64, 0.1)])
@needs_mlx("0.32.1", "keeps all the bits of a Python float")
def test_wide_floats_are_assigned_and_divided(dtype, value):
    x = mx.array([1.0] * 3, dtype)
    x[mx.array([1])] = value
    x[2:] = value
    assert x.at[mx.array([0, 1])].divide(2).tolist() == [0.5, value / 2, value]


@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.parametrize(
    ("name", "options"),
    [("sort", {}), ("partition", {"kth": 1}), ("topk", {"k": 2}), ("topk", {"k": 3})],
)
def test_complex_gradients_of_sorting(gpu, name, options, axis):
    a = mx.array(drawn(np.random.default_rng(3), (3, 4), "complex64"))

    def outcome(device):
        def loss(a):
            # A partition has no one order, but what it picks has.
            chosen = mx.sort(getattr(mx, name)(a, axis=axis, **options), axis)
            return abs(chosen + mx.arange(chosen.size).reshape(chosen.shape)).sum()

        with mx.stream(device):
            return [to_numpy(part) for part in mx.value_and_grad(loss)(a)]

    with pytest.raises(ValueError, match="Does not support complex64"):
        outcome(gpu)
    with s64.patch():
        found = outcome(gpu)
    for pair in zip(found, outcome(mx.cpu), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-6)


def test_a_call_that_mlx_accepts_is_left_to_mlx(stream):
    def calls():
        index = mx.array([1, 0])
        for x in (mx.zeros((2, 2)), *[mx.zeros((2, 2), mx.int64)] * (stream == mx.cpu)):
            yield from (x.at[index].add(1), mx.diag(x[0]), mx.eye(2, dtype=x.dtype))
            yield mx.put_along_axis(x, index[None], x, 1)
            x[index] = 3
            yield mx.array(x)
        wide = mx.array([100, 7], mx.int64)
        # Quirks: the first is ignored, and the second changes dtype. In older
        # releases the first writes out of bounds, and the second is an error.
        if MLX >= (0, 32, 2):
            yield from (wide.at[5].add(1), wide.at[...].add(0.5))
        wide[mx.array([True, False])] = 4
        yield wide

    def outcomes():
        return [(pending_nodes(r), r.dtype, r.tolist()) for r in calls()]

    unpatched = outcomes()
    with s64.patch():
        assert outcomes() == unpatched


@pytest.mark.usefixtures("patched")
def test_options_methods_and_indices_that_mlx_lacks():
    x = mx.zeros(3)
    assert x.at[mx.array([9])].add(1, mode="clip").tolist() == [0, 0, 1]
    assert x.at[1].set(2).at[[1, 9]].get(fill_value=5).tolist() == [2, 5]
    assert x.at[mx.array([True, False, True])].add([1, 2]).tolist() == [1, 0, 2]
    x[range(2)] = [3, 4]
    assert x.tolist() == [3, 4, 0]


@pytest.mark.parametrize(
    "bad_call",
    [
        lambda: mx.zeros(2).at.add(1),
        lambda: mx.zeros(2).at[0, 0].add(1),
        lambda: mx.zeros(2, mx.int64).at[mx.array([0, 1])].add(mx.ones(3)),
        lambda: mx.zeros(2).__setitem__("a", 1),
        lambda: mx.eye(-1, dtype=mx.int64),
        lambda: mx.put_along_axis(
            mx.zeros(2, mx.int64), mx.array([[0]]), mx.ones(1), 0
        ),
    ],
)
def test_a_call_that_both_reject_keeps_the_error_of_mlx(stream, bad_call):
    with pytest.raises((TypeError, ValueError)) as unpatched:
        bad_call()
    with s64.patch(), pytest.raises(unpatched.type) as raised:
        bad_call()
    assert str(raised.value) == str(unpatched.value)


def test_a_bad_value_is_named_in_place_of_mlxs_error_about_the_dtype(gpu):
    x = mx.zeros(2, mx.int64)
    with s64.patch(), mx.stream(gpu):
        with pytest.raises(ValueError, match=r"^\[at.set\] .*inf"):
            x[mx.array([0])] = float("inf")
        with pytest.raises(ValueError, match=r"^\[at.add\] .*18446744073709551616"):
            x.at[mx.array([0])].add(2**64)
    assert x.tolist() == [0, 0]


@pytest.mark.cpu_only
def test_an_immutable_class_can_be_patched_and_stays_immutable():
    """MLX's classes are immutable from Python 3.15. This one is on every version."""
    s64._ext.force_attribute(array.array, "marker", 1)
    assert array.array("b").marker == 1
    with pytest.raises(TypeError, match="immutable"):
        array.array.marker = 2
