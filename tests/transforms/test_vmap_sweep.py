"""Every public function under `mx.vmap` gives what a Python loop gives.

Each subset of the arguments is batched in turn, on any axis and in any layout. Much of
what can go wrong here is in MLX's own ops, which our functions are partly made of.
"""

import functools
import itertools

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    ALL_DTYPES,
    assert_same,
    call,
    methods_of,
    to_mlx,
    to_numpy,
    values_for,
)
from sample_calls import outputs
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")

BATCH = 3
LAYOUTS = list(VIEWS.values())
# For a function that also gives its arguments to MLX's own ops.
ALIGNED = [view for name, view in VIEWS.items() if name != "unaligned"]


def subsets(count):
    return list(itertools.product([False, True], repeat=count))[1:]


def check_vmap(rng, function, arguments, batched, compare=assert_same, views=LAYOUTS):
    """Each argument is a shape, and a function that draws values of any shape."""
    arrays, axes = [], []
    for (shape, draw), is_batched in zip(arguments, batched, strict=True):
        axis = int(rng.integers(len(shape) + 1)) if is_batched else None
        # MLX itself may move a batch that is not first, which it cannot for float64.
        if axis and draw(()).dtype == np.float64 and mx.default_device() == mx.gpu:
            axis = 0
        shape = shape if axis is None else (*shape[:axis], BATCH, *shape[axis:])
        layout = views[rng.integers(len(views))]
        arrays.append(layout(to_mlx(np.asarray(draw(shape)))))
        axes.append(axis)

    found = outputs(mx.vmap(function, tuple(axes))(*arrays))
    with mx.stream(mx.cpu):
        pairs = list(zip(map(to_numpy, arrays), axes, strict=True))
        items = [
            [a if axis is None else np.array(a.take(n, axis)) for a, axis in pairs]
            for n in range(BATCH)
        ]
        looped = [outputs(function(*map(to_mlx, item))) for item in items]
    for ours, *wanted in zip(found, *looped, strict=True):
        compare(ours, np.stack(wanted))


def values(rng, method, dtype):
    return lambda shape: values_for(method, rng, shape, dtype)


def indices(rng, dtype="int32"):
    return lambda shape: np.asarray(rng.integers(-1, 5, shape)).astype(dtype)


def bools(rng):
    return lambda shape: np.asarray(rng.random(shape) < 0.7)


# The operand's shape, and that of the updates and of `where`.
WHOLE_ARRAYS = [((2, 3), (2, 3)), ((2, 1, 3), (3,)), ((1,), ()), ((), ())]


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_updates_of_the_whole_array(rng, dtype):
    shapes = itertools.cycle(WHOLE_ARRAYS)
    for method in methods_of(dtype):

        def update(x, updates, where=None, method=method):
            return call(method, x, ..., updates, where=where)

        draw = values(rng, method, dtype)
        for batched in subsets(2) + subsets(3):
            shape, of_updates = next(shapes)
            arguments = [(shape, draw), (of_updates, draw), (of_updates, bools(rng))]
            check_vmap(rng, update, arguments[: len(batched)], batched)


# For an operand of shape (4, 3, 2): the index that is made of `i`, the shape of `i`,
# whether it is a mask, and the shape of the updates and of `where`.
INDICES = {
    "int": (lambda i: np.s_[1, ..., -1], None, False, (3,)),
    "slices": (lambda i: np.s_[::-2, None, 1:], None, False, (2, 1, 2, 1)),
    "list": (lambda i: np.s_[:, [2, 0, 2]], None, False, (3, 2)),
    "counted mask": (lambda i: np.s_[:, [True, False, True]], None, False, (2, 1)),
    "0-d array": (lambda i: i, (), False, (3, 2)),
    "array": (lambda i: i, (5,), False, (5, 1, 2)),
    "last axis": (lambda i: (..., i), (2, 2), False, (3, 2, 2)),
    "adjacent arrays": (lambda i: np.s_[:, i, i], (5,), False, (4, 5)),
    "arrays apart": (lambda i: np.s_[i, :, [[0], [1]]], (2,), False, (2, 2, 3)),
    "mask of rows": (lambda i: i, (4,), True, (3, 2)),
    "mask of two axes": (lambda i: np.s_[:, i], (3, 2), True, (4, 1)),
    "mask before a new axis": (lambda i: np.s_[i, None], (4, 3), True, (1, 1, 2)),
    "whole mask": (lambda i: i, (4, 3, 2), True, ()),
    "mask and array": (lambda i: np.s_[i, [[0], [2]]], (4,), True, (2, 1, 2)),
    "0-d mask": (lambda i: i, (), True, (4, 3, 1)),
}


@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("kind", INDICES)
def test_each_method_with_each_kind_of_index(rng, kind, dtype):
    """Every method meets every kind and dtype, and so does every subset."""
    index, index_shape, is_mask, shape = INDICES[kind]
    # A traced mask cannot be counted, as `get` would have to.
    methods = rng.permutation(methods_of(dtype) + ["get"] * (not is_mask))
    mixes = subsets(3 if index_shape is None else 4)
    for turn in range(max(len(methods), len(mixes))):
        method, batched = methods[turn % len(methods)], mixes[turn % len(mixes)]
        mode = str(rng.choice(["drop", "clip"]))

        def update(x, updates, where, i=None, method=method, mode=mode):
            return call(method, x, index(i), updates, where=where, mode=mode)

        draw = values(rng, method, dtype)
        of_index = (
            bools(rng) if is_mask else indices(rng, rng.choice(["i1", "i8", "u4"]))
        )
        arguments = [((4, 3, 2), draw), (shape, draw), (shape, bools(rng))]
        arguments += [(index_shape, of_index)]
        check_vmap(rng, update, arguments[: len(batched)], batched)


def with_options(function, *arguments, **options):
    return lambda *arrays: function(*arrays, *arguments, **options)


X, I, U = (4, 2), (5,), (5, 2)  # noqa: E741
METHOD_OF = {"none": "set", "add": "add", "mul": "multiply", "mean": "add"}
METHOD_OF |= {"max": "maximum", "min": "minimum", "sum": "add", "prod": "multiply"}
METHOD_OF |= {"argmax": "maximum", "argmin": "minimum"}
REDUCTIONS = ["none", "add", "mul", "max", "min", "mean"]
SEGMENTS = ["sum", "prod", "max", "min", "mean", "argmax", "argmin"]
# The function, the method to pass to `values_for`, and the shape of each argument.
# A shape inside a list marks the indices.
FUNCTIONS = {
    "scatter": (s64.scatter, "set", X, [I], U),
    **{
        f"scatter_{name}": (getattr(s64, f"scatter_{name}"), METHOD_OF[name], X, [I], U)
        for name in ("add", "prod", "max", "min")
    },
    **{
        f"scatter_elements {name}": (
            with_options(s64.scatter_elements, 0, name, name in ("add", "min")),
            *(METHOD_OF[name], X, [U], U),
        )
        for name in REDUCTIONS
    },
    **{
        f"scatter_nd {name}": (
            with_options(s64.scatter_nd, name),
            *(METHOD_OF[name], X, [(5, 1)], U),
        )
        for name in REDUCTIONS
    },
    "scatter_nd mean of one": (
        with_options(s64.scatter_nd, "mean"), "add", (1,), [(1,)], ()
    ),
    **{
        f"segment_{name}": (
            with_options(getattr(s64, f"segment_{name}"), 4),
            *(METHOD_OF[name], (5, 1, 2), [I]),
        )
        for name in SEGMENTS
    },
    **{
        f"segment_{name} {title}": (
            with_options(getattr(s64, f"segment_{name}"), size, mode="clip"),
            *(METHOD_OF[name], (count,), [(count,)]),
        )
        for name in ("mean", "argmax")
        for title, count, size in [("of one row", 1, 1), ("mostly empty", 5, 2**16)]
    },
    "bincount": (with_options(s64.bincount, length=4), "add", [I], I),
    "distributed.scatter": (s64.distributed.scatter, "add", X, [I], U),
    "distributed.scatter of few updates": (
        with_options(s64.distributed.scatter, max_updates=9), "add", X, [I], U
    ),
    "distributed.sharded_scatter": (s64.distributed.sharded_scatter, "add", X, [I], U),
    "distributed.sharded_get": (s64.distributed.sharded_get, "add", X, [I]),
}  # fmt: skip


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_in_each_dtype(rng, name):
    function, method, *shapes = FUNCTIONS[name]
    dtypes = ["int64", "int8", "float32"] if "mostly" in name else ALL_DTYPES
    for dtype in dtypes[dtypes[0] == "bool" and "mean" in name :]:
        draw = values(rng, method, dtype)
        arguments = [
            (shape[0], indices(rng)) if isinstance(shape, list) else (shape, draw)
            for shape in shapes
        ]
        for batched in subsets(len(arguments)):
            check_vmap(rng, function, arguments, batched)


STATISTICS = {
    f"segment_{name}": with_options(
        getattr(s64, f"segment_{name}"), 4, axis=1, fill_value=2
    )
    for name in ("softmax", "log_softmax", "logsumexp", "var", "std")
}


@pytest.mark.parametrize("name", STATISTICS)
def test_each_statistic_and_its_gradient(rng, name):
    def with_gradient(x, i):
        function = STATISTICS[name]
        return function(x, i), mx.grad(lambda x: mx.square(function(x, i)).sum())(x)

    close = functools.partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-5)
    for id_shape in [(5,), (5, 2)]:
        arguments = [((2, 5, 2), few_values(rng, "float32")), (id_shape, indices(rng))]
        for batched in subsets(2):
            check_vmap(rng, with_gradient, arguments, batched, close)


@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_power(rng, dtype):
    draw = few_values(rng, dtype)
    for batched in subsets(3):
        arguments = [(X, draw), (I, indices(rng)), (U, draw)]
        check_vmap(rng, lambda x, i, u: s64.at(x)[i].power(u), arguments, batched)


@pytest.mark.parametrize(
    "name", ["add", "max", "min", "and", "or", "xor", "xchg", "cas"]
)
@pytest.mark.parametrize("index", [lambda i: i, lambda i: ...], ids=["array", "whole"])
def test_each_atomic(rng, name, index):
    def atomic(x, i, *rest):
        # So that every output depends on every argument.
        x = s64.at(x)[i].set(0)
        return getattr(s64, f"atomic_{name}")(x, index(i), *rest)

    dtypes = itertools.cycle(["int64", "uint32", "uint64", "int32"])
    for batched in subsets(5 if name == "cas" else 4):
        draw = indices(rng, next(dtypes))
        arguments = [(X, draw), (I, indices(rng)), *[((2,), draw)] * (len(batched) - 3)]
        check_vmap(rng, atomic, [*arguments, ((2,), bools(rng))], batched)


def test_an_atomic_whose_indices_follow_a_slice(rng):
    def atomic(x, i, value):
        return s64.atomic_add(s64.at(x)[0, i].set(0), np.s_[:, i], value)

    draw = indices(rng, "int64")
    for batched in subsets(3):
        check_vmap(rng, atomic, [((2, 4), draw), ((5,), draw), ((2, 5), draw)], batched)


def few_values(rng, dtype):
    return lambda shape: np.asarray(rng.integers(-2, 2, shape)).astype(dtype)


def flat_groups(size, sort):
    def function(*columns):
        keys, *rest = s64.group(columns, size, sort)
        return [*keys, *rest]

    return function


@pytest.mark.parametrize("dtypes", ["i8", "u4", "?", "i1 i4", "u8 i8"])
def test_group_and_lookup(rng, dtypes):
    draws = [few_values(rng, dtype) for dtype in dtypes.split()]
    for batched in subsets(len(draws)):
        for rows, size, sort in [
            (6, 3, True),
            (6, 7, False),
            (1, 0, True),
            (0, 2, False),
        ]:
            columns = [((rows,), draw) for draw in draws]
            check_vmap(rng, flat_groups(size, sort), columns, batched)

    def lookup(*columns):
        return s64.lookup(columns[: len(draws)], columns[len(draws) :])

    shapes = itertools.cycle([(2, 3), (), (4,), (0,)])
    for batched, shape in zip(subsets(2 * len(draws)), shapes, strict=False):
        keys, queries = [((5,), d) for d in draws], [(shape, d) for d in draws[::-1]]
        check_vmap(rng, lookup, keys + queries, batched)


@pytest.mark.parametrize("dtypes", ["i8", "? f4", "f8 u1"])
def test_argsort(rng, dtypes):
    draws = [few_values(rng, dtype) for dtype in dtypes.split()]

    def order(*columns):
        return s64.argsort(columns, [True, False][: len(columns)])

    for batched, rows in itertools.product(subsets(len(draws)), (1, 7)):
        check_vmap(rng, order, [((rows,), draw) for draw in draws], batched)
    of_matrix = with_options(s64.argsort, (True, False, False))
    check_vmap(rng, of_matrix, [((7, 3), draws[0])], [True])


@pytest.mark.parametrize("dtype", ["bool", "int64", "float32", "float64"])
def test_repeat(rng, dtype):
    draw = few_values(rng, dtype)
    calls = itertools.cycle([((4,), 0, 9), ((2, 4, 3), 1, 5), ((3, 4), -1, 12)])
    for batched in subsets(3):
        shape, axis, size = next(calls)

        def repeat(x, counts, fill, size=size, axis=axis):
            return s64.repeat(x, counts, size, axis, fill)

        arguments = [(shape, draw), ((4,), indices(rng, "int16")), ((), draw)]
        check_vmap(rng, repeat, arguments, batched)


@pytest.mark.parametrize("dtype", ["bool", "int64", "float64"])
def test_nonzero(rng, dtype):
    for shape, size in [((300,), 250), ((2, 3), 3), ((2, 1, 2), 0), ((0,), 2)]:
        nonzero = with_options(s64.nonzero, size, -1)
        check_vmap(rng, nonzero, [(shape, few_values(rng, dtype))], [True])


def in_a_table(first, second, queries):
    table, _ = s64.KeyTable.empty(mx.int64, 9).insert(first)
    table, ids = table.reserve(12).insert(second)
    # Each result depends on every argument, as MLX's vmap requires.
    zero = 0 * queries.astype(mx.int32).sum()
    return ids + zero, table.size + zero, table.find(queries)


def test_a_key_table(rng):
    draw = few_values(rng, "int64")
    for batched in subsets(3):
        arguments = [((2,), draw), ((2, 3), draw), ((2, 2), few_values(rng, "uint64"))]
        check_vmap(rng, in_a_table, arguments, batched, views=ALIGNED)


SEARCHES = {
    "KeyTable": lambda keys: in_a_table(keys[:2], keys, keys + 1),
    "argsort": lambda keys: s64.argsort((keys % 2, keys)),
    "group": flat_groups(3, True),
    "lookup": lambda keys: s64.lookup(keys, keys + 1),
    "nonzero": lambda x: s64.nonzero(x, 3),
    "repeat": lambda x: s64.repeat(x, x, 4),
    "Segments": lambda ids: (
        *s64.Segments.from_ids(ids, 3),
        s64.segment_sum(ids, s64.Segments.from_offsets(ids), indices=ids, weights=ids),
    ),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_in_a_batch_of_batches_and_in_an_empty_batch(rng, name):
    draw = few_values(rng, "int64")
    for axis in (0, 1):
        check_vmap(rng, mx.vmap(SEARCHES[name], axis), [((4, 5), draw)], [True])
    results = outputs(mx.vmap(SEARCHES[name])(mx.zeros((0, 5), mx.int64)))
    assert {len(result) for result in results} == {0}


def test_the_sweep_has_every_public_function():
    swept = {name.split()[0] for name in FUNCTIONS} | {"at", *SEARCHES, *STATISTICS}
    takes_no_array = {"Groups", "metal_header", "patch", "unpatch", "set_thread_limit"}
    others = set(s64.__all__) - swept - takes_no_array
    assert others == {name for name in s64.__all__ if name.startswith("atomic_")}


@pytest.mark.parametrize("method", [*methods_of("float32"), "get"])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_derivatives(rng, method, dtype):
    def derivatives(x, i, updates, weights):
        def function(x, updates):
            return call(method, x, np.s_[:, i], updates)

        (result,), (change,) = mx.jvp(function, [x, updates], [x, updates])
        _, cotangents = mx.vjp(function, [x, updates], [result * weights])
        # So that every output depends on every argument.
        unit = mx.ones((), x.dtype) + 0 * (result * weights).sum()
        return [unit * each for each in (change, *cotangents)]

    def draw(shape):
        return np.asarray(rng.choice([-2, 0.5, 1, 3], shape)).astype(dtype)

    close = functools.partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-5)
    arguments = [((2, 4), draw), (I, indices(rng)), (I, draw), ((2, 1), draw)]
    for batched in subsets(4):
        check_vmap(rng, derivatives, arguments, batched, close, ALIGNED)


@pytest.mark.parametrize("dtype", ["int64", "complex64"])
def test_the_functions_that_the_patch_overrides(rng, dtype):
    def assigned(x, i, updates):
        x = x + 0
        x[i] = updates
        return x

    def distinct(shape):
        # MLX, which is the reference here, neither checks bounds nor orders duplicates.
        return np.full(shape, rng.integers(4), np.int32)

    draw = values(rng, "add", dtype)
    calls = [
        (lambda x, i, u: x.at[i].add(u), X, (1,), (1, 2)),
        (assigned, X, (1,), (1, 2)),
        (lambda x, i, u: mx.put_along_axis(x, i, u, 0), X, (1, 2), (1, 2)),
    ]
    with s64.patch():
        for function, x, i, u in calls:
            # On the CPU the patch leaves these to MLX, whose vmap has gaps.
            for batched in subsets(3) if mx.default_device() == mx.gpu else []:
                arguments = [(x, draw), (i, distinct), (u, draw)]
                check_vmap(rng, function, arguments, batched, views=ALIGNED)
        check_vmap(rng, lambda a: mx.diag(a, 1), [(I, draw)], [True])


@pytest.mark.parametrize("method", ["bitwise_or", "bitwise_and", "bitwise_xor"])
def test_a_large_batch_with_one_update_for_all(method):
    x, update = np.arange(2**22).reshape(4096, 1024), np.arange(1024) << 20
    batched = mx.vmap(lambda row: call(method, row, np.s_[:], update))
    wanted = getattr(np, method)(x, update)
    assert_same(batched(mx.array(x)), wanted)


def test_a_whole_array_update_with_one_side_batched():
    rows = mx.array([[1, 2, 3], [4, 5, 6]], mx.int64)
    wanted = [[9, 18, 35], [12, 21, 38]]
    other = mx.array([8, 16, 32], mx.int64)
    for update in (
        lambda row: s64.at(row)[:].bitwise_or([8, 16, 32]),
        lambda row: s64.at(other)[:].bitwise_or(row),
    ):
        assert mx.vmap(update)(rows).tolist() == wanted
        assert mx.compile(mx.vmap(update))(rows).tolist() == wanted
        assert mx.vmap(mx.compile(update))(rows).tolist() == wanted
    outer = mx.vmap(
        mx.vmap(lambda a, b: s64.at(a)[:].bitwise_xor(b), (0, None)), (None, 0)
    )
    assert_same(outer(rows, rows), to_numpy(rows)[:, None] ^ to_numpy(rows))
