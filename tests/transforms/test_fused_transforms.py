"""Derivatives, `vmap` and `compile` of the ops on `Segments`, and of fused reads."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from entry_cases import REDUCTIONS, draw_case, draw_values
from reference import assert_same, to_mlx, to_numpy

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.usefixtures("stream")

INF, NAN = float("inf"), float("nan")


def in_pytorch(case, data, weights=None):
    entries = case.entries(data, weights)
    ids = torch.tensor(case.ids[case.kept].astype(int))
    index = ids.reshape(-1, *[1] * (entries.ndim - 1)).expand(entries.shape)
    name = {"max": "amax", "min": "amin"}.get(case.reduction, case.reduction)
    # PyTorch counts its start among the ties, if they are equal.
    start = entries.new_full((case.count, *entries.shape[1:]), 0.5)
    result = start.scatter_reduce(0, index, entries, name, include_self=False)
    return result.swapaxes(0, case.axis)


def unfused(case, data, weights=None):
    entries = case.entries(data, weights, lambda x, index: s64.at(x)[index].get())
    op = getattr(s64, f"segment_{case.reduction}")
    return op(entries, case.ids[case.kept], case.count).swapaxes(0, case.axis)


def floats_of(case):
    return [a for a in (case.data, case.weights) if a is not None]


def derivatives(function, primals, tangents, cotangent):
    primals, tangents = to_mlx(tuple(primals)), to_mlx(tuple(tangents))
    return [
        *mx.jvp(function, list(primals), list(tangents))[1],
        *mx.vjp(function, list(primals), [to_mlx(cotangent)])[1],
    ]


def assert_close(found, wanted, tolerance=1e-5):
    for ours, right in zip(found, wanted, strict=True):
        ours, right = (np.asarray(to_numpy(a)).astype(float) for a in (ours, right))
        scale = max(np.abs(right).max(initial=0), 1)
        np.testing.assert_allclose(ours, right, 0, tolerance * scale, strict=True)


def draw_nonempty(rng, dtype, reduction, **options):
    while True:
        case = draw_case(rng, dtype, reduction, **options)
        if case.kept.size and case.data.size:
            return case


@pytest.mark.quick(dtype="float32", reduction="sum")
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_derivatives_equal_those_of_pytorch_and_of_unfused_calls(rng, reduction, dtype):
    for turn in range(24 if dtype == "float32" else 6):
        case = draw_nonempty(rng, dtype, reduction)
        primals = floats_of(case)
        tangents = [draw_values(rng, a.shape, dtype) for a in primals]
        cotangent = draw_values(rng, case.wanted().shape, dtype)

        def ours(*arrays, case=case, deterministic=turn % 8 == 7):
            return case.call(*arrays, deterministic=deterministic)

        function = mx.compile(ours) if turn % 3 == 0 else ours
        found = derivatives(function, primals, tangents, cotangent)
        assert {a.dtype for a in found} == {to_mlx(case.data).dtype}

        def tensors(arrays):
            return tuple(torch.tensor(a.astype(float)) for a in arrays)

        def theirs(*arrays, case=case):
            return in_pytorch(case, *arrays)

        functional = torch.autograd.functional
        wanted = [
            functional.jvp(theirs, tensors(primals), tensors(tangents))[1],
            *functional.vjp(theirs, tensors(primals), *tensors([cotangent]))[1],
        ]
        assert_close(found, wanted, 1e-5 if dtype == "float32" else 2e-2)
        if dtype == "float32":
            with mx.stream(mx.cpu):
                wanted = derivatives(
                    lambda *a, case=case: unfused(case, *a),
                    primals,
                    tangents,
                    cotangent,
                )
            assert_close(found, wanted)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_second_derivatives(rng, reduction):
    for _ in range(8):
        case = draw_nonempty(rng, "float32", reduction, entry_counts=[7, 40])
        primals = list(to_mlx(tuple(floats_of(case))))
        everything = tuple(range(len(primals)))

        def second(function, primals=primals, everything=everything):
            def loss(*arrays):
                result = function(*arrays)
                return mx.square(mx.where(mx.isinf(result), 0, result)).sum()

            def gradients(*arrays):
                found = mx.grad(loss, everything)(*arrays)
                return list(found) if len(arrays) > 1 else [found]

            changes = [mx.cos(a) for a in primals]
            return [
                *mx.jvp(gradients, primals, changes)[1],
                *mx.vjp(gradients, primals, changes)[1],
            ]

        with mx.stream(mx.cpu):
            wanted = second(lambda *a, case=case: unfused(case, *a))
        assert_close(second(case.call), wanted)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_vmap_gives_what_a_loop_gives(rng, reduction, dtype):
    for _ in range(16):
        case = draw_case(rng, dtype, reduction, entry_counts=[0, 7, 40, 300])
        ids = case.ids if isinstance(case.ids_as, str) else case.ids_as
        given = [case.data, case.weights, ids, case.indices]
        present = [n for n, a in enumerate(given) if a is not None]
        mapped = [n for n in present if rng.random() < 0.5] or present[:1]
        items = [[to_mlx(rng.permuted(given[n])) for n in mapped] for _ in range(3)]

        def function(*arrays, case=case, given=given, mapped=mapped):
            own = dict(zip(mapped, arrays, strict=True))
            return case.call(*(own.get(n, to_mlx(a)) for n, a in enumerate(given)))

        axes = tuple(int(rng.integers(a.ndim + 1)) for a in items[0])
        batch = [mx.stack(a, axis) for *a, axis in zip(*items, axes, strict=True)]
        wanted = np.stack([to_numpy(function(*item)) for item in items])
        assert_same(mx.vmap(function, axes)(*batch), wanted)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_gradients_inside_and_outside_a_vmap(rng, reduction):
    table, weights = (
        mx.array(draw_values(rng, s, "float32")) for s in ((6, 2, 5), (20, 2))
    )
    ids, indices = mx.array(rng.integers(-1, 6, (2, 3, 20)))
    op = getattr(s64, f"segment_{reduction}")

    def loss(table, weights, ids, indices):
        by_id = s64.Segments.from_ids(ids, 5)
        return mx.square(
            op(table, by_id, indices=indices, weights=weights, fill_value=0)
        ).sum()

    gradient, axes = mx.grad(loss, (0, 1)), (None, None, 0, 0)
    looped = [
        gradient(table, weights, *pair) for pair in zip(ids, indices, strict=True)
    ]
    wanted = [mx.stack(each) for each in zip(*looped, strict=True)]
    assert_close(mx.vmap(gradient, axes)(table, weights, ids, indices), wanted)
    total = mx.grad(lambda *a: mx.vmap(loss, axes)(*a).sum(), (0, 1))
    assert_close(total(table, weights, ids, indices), [a.sum(0) for a in wanted])


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_a_dropped_entry_affects_no_derivative(reduction, deterministic):
    def function(data, weights):
        return getattr(s64, f"segment_{reduction}")(
            *(data, [0, -1, 0, 1], 2),
            indices=[1, 0, 2, -1],
            weights=weights,
            deterministic=deterministic,
        )

    primals = [mx.array([NAN, 2.0]), mx.array([3.0, INF, NAN, NAN])]
    gradients = mx.vjp(function, primals, [mx.array([5.0, NAN])])[1]
    assert [a.tolist() for a in gradients] == [[0, 15], [10, 0, 0, 0]]
    assert mx.jvp(function, primals, primals)[1][0].tolist() == [12, 0]


def test_distinct_ids_may_read_one_row():
    def total(table):
        options = {"unique_indices": True, "deterministic": True}
        return s64.segment_sum(
            table, mx.arange(99), 99, indices=[0] * 99, **options
        ).sum()

    assert mx.grad(total)(mx.ones(1)).tolist() == [99]


def test_a_nan_takes_the_gradient_of_its_maximum():
    pairs = s64.Segments.from_offsets([0, 3])
    found = mx.grad(lambda x: s64.segment_max(x, pairs).sum())(mx.array([NAN, 1, NAN]))
    assert found.tolist() == [0.5, 0, 0.5]


def test_the_shares_of_a_mean_do_not_underflow_in_half_precision():
    count, small = 4096, 2.0**-20

    def mean(table):
        return s64.segment_mean(table, [0] * count, 1, indices=[0] * count)

    found = mx.vjp(mean, [mx.ones(1, mx.float16)], [mx.full(1, small, mx.float16)])[1]
    assert found[0].tolist() == [small]


@pytest.mark.parametrize("channels", [31, 64, 130, 1030, 5000])
def test_the_gradient_of_weights_on_long_rows(rng, channels):
    table, cotangent = (draw_values(rng, (n, 2, channels), "float32") for n in (4, 3))
    ids, indices = rng.integers(3, size=5), rng.integers(4, size=5)
    found = mx.vjp(
        lambda w: s64.segment_sum(table, ids, 3, indices=indices, weights=w),
        [mx.ones((5, 2))],
        [mx.array(cotangent)],
    )[1][0]
    assert_same(found, (table[indices] * cotangent[ids]).sum(-1))


@pytest.mark.parametrize("index_dtype", ["int16", "int32", "int64", "uint32"])
@pytest.mark.parametrize("mode", ["drop", "clip"])
def test_the_gradient_of_a_read_of_long_rows(rng, mode, index_dtype):
    index = rng.integers(-45, 45, 1400).astype(index_dtype)
    cotangent = draw_values(rng, (1400, 97), "float32")
    found = mx.vjp(
        lambda x: s64.at(x)[index].get(mode=mode),
        [mx.zeros((40, 97))],
        [mx.array(cotangent)],
    )[1][0]
    rows = index.astype(int) + 40 * (index < 0)
    rows = rows.clip(0, 39) if mode == "clip" else rows
    wanted = np.stack([cotangent[rows == row].sum(0) for row in range(40)])
    assert_same(found, wanted)


def test_integers_have_zero_derivatives():
    def function(data, ids):
        return s64.segment_sum(data, s64.Segments.from_ids(ids, 2), weights=data)

    primals = [mx.array([1, 2]), mx.array([0, 1])]
    assert mx.jvp(function, primals, primals)[1][0].tolist() == [0, 0]
    gradients = mx.vjp(function, primals, primals[:1])[1]
    assert [a.tolist() for a in gradients] == [[0, 0], [0, 0]]
