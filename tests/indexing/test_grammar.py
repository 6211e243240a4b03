"""Each kind of index selects what it does in NumPy, and is evaluated only if needed."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from graphs import pending_nodes
from mlx_versions import needs_mlx
from reference import ENGINES, assert_same, check_random, full_range, to_mlx

pytestmark = pytest.mark.usefixtures("stream")

SHAPE = (3, 4, 5)
ROWS = np.array([True, False, True])
COLUMNS = np.array([False, True, True, False])
PLANE = np.arange(20).reshape(4, 5) % 3 == 0
PAIR = np.array([2, -3], np.int8)


class Two:
    def __index__(self):
        return 2


INDICES = [
    1, -3, np.uint8(2), Two(), (1, -1, 0), (), ..., None, (None, ..., None),
    np.s_[1:], np.s_[::-1], np.s_[..., ::-2], np.s_[-99:99, 3:0:-2, 4:],
    np.s_[:: 10**30, -(10**30) :, :: -(2**63)], np.s_[np.int8(1) : Two()],
    np.s_[None, 1, None, ::2], np.s_[2:1], np.s_[:, 9:],
    [0, 2, 0], [[0], [-1]], [np.int8(1), 2], [], [[]], range(3), range(0),
    ((0, 1), (1, 1)), ([np.array([0, 1]), np.array([1, 1])],),
    np.s_[PAIR, 1], np.s_[0, :, PAIR], np.s_[:, 0, PAIR], np.s_[PAIR, None, PAIR],
    np.s_[::-1, PAIR, 1::2], np.s_[None, PAIR, ..., PAIR], np.s_[..., None, PAIR],
    np.s_[:, PAIR, ..., PAIR], np.s_[np.array(1), :, PAIR],
    ROWS, ROWS.tolist(), np.s_[:, PLANE], np.s_[ROWS, COLUMNS], np.s_[ROWS, :, PAIR],
    np.s_[1, PLANE], np.s_[0, :, PLANE[0]], np.s_[::2, COLUMNS, None, 1:],
    np.s_[PAIR[:, None], COLUMNS], np.s_[ROWS, ::-1, PAIR[:, None]],
    np.ones(SHAPE, bool), np.zeros(3, bool),
    True, False, np.s_[:, np.True_], np.s_[PAIR, :, True], np.s_[True, True, 0],
]  # fmt: skip


@pytest.mark.parametrize("convert", [to_mlx, lambda index: index], ids=["mlx", "host"])
@pytest.mark.parametrize("index", INDICES, ids=map(str, range(len(INDICES))))
def test_an_index_selects_what_numpy_selects(index, convert):
    rng = np.random.default_rng(0)
    x = full_range(rng, SHAPE, "int64")
    selection = s64.at(mx.array(x))[convert(index)]
    assert_same(selection.get(), x[index])

    # Updates of every shape that broadcasts, as they decide how a mask is used.
    full = np.shape(x[index])
    shapes = {full[start:] for start in range(len(full) + 1)}
    shapes |= {(*full[:axis], 1, *full[axis + 1 :]) for axis in range(len(full))}
    for shape in shapes:
        updates, wanted = full_range(rng, shape, "int64"), x.copy()
        np.add.at(wanted, index, updates)
        assert_same(selection.add(mx.array(updates)), wanted)


@pytest.mark.parametrize("method", ENGINES)
def test_long_slices_beside_an_array(method):
    rng = np.random.default_rng(1)
    index = np.s_[::-3, rng.integers(0, 4, 9), 1500:3:-1]
    check_random(method, rng, (7, 4, 1600), index)


def test_a_slice_is_never_expanded():
    x, index = mx.zeros((4, 2**12, 9), mx.int64), mx.array([1, 1])
    mx.eval(x)
    selection = s64.at(x)[index, ::-3, None, 2]
    assert len(pending_nodes(selection.add(1))) == 1
    assert len(pending_nodes(selection.get())) == 1


@pytest.mark.parametrize(
    ("index", "update_shape"),
    [
        (lambda mask: mask, ()),
        (lambda mask: mask, (5,)),
        (lambda mask: mask, (1, 5)),
        (lambda mask: (mask, 0), (1,)),
        (lambda mask: (mask[:, 0], slice(None, None, 2)), (2, 1)),
        (lambda mask: (..., mask[0], None, slice(1, 3)), (3, 1, 1, 2)),
        (lambda mask: (mask[:, 0], slice(None), PAIR[:, None]), (2, 1, 4)),
        (lambda mask: mask[0, 0], (4, 5)),
    ],
)
def test_a_mask_with_a_broadcast_update_is_not_evaluated(index, update_shape):
    rng = np.random.default_rng(2)
    x, updates = (full_range(rng, shape, "int64") for shape in (SHAPE, update_shape))
    # Under mx.compile, evaluating the mask would raise.
    add = mx.compile(lambda mask: s64.at(mx.array(x))[index(mask)].add(updates))
    for mask in rng.random((3, 3, 4)) < 0.5:
        wanted = x.copy()
        np.add.at(wanted, index(mask), updates)
        assert_same(add(mx.array(mask)), wanted)


def test_a_mask_that_is_a_constant_can_be_counted_while_compiling():
    fill = mx.compile(lambda u: s64.at(mx.zeros(3, mx.int64))[ROWS].set(u))
    assert fill(mx.array([2**40, 7], mx.int64)).tolist() == [2**40, 0, 7]


@needs_mlx("0.32.0", "has a `where` that we need not wrap")
def test_an_update_of_the_whole_array_builds_the_graph_of_mlxs_elementwise_op():
    x, mask = mx.array([1, 2, 3], mx.int64), mx.array(ROWS)
    assert pending_nodes(s64.at(x)[mask].set(7)) == pending_nodes(mx.where(mask, 7, x))
    assert pending_nodes(s64.at(x)[...].bitwise_xor(x)) == pending_nodes(x ^ x)


def test_far_more_dimensions_than_numpy_has():
    shape = (2, *[1] * 200, 3)
    index = (mx.array([1, 1]), *[mx.array([0])] * 100, None, ..., slice(None, None, 2))
    result = s64.at(mx.zeros(shape, mx.int64))[index].add(2**40)
    assert result.reshape(2, 3).tolist() == [[0, 0, 0], [2**41, 0, 2**41]]
    assert s64.at(result)[index].get().flatten().tolist() == [2**41] * 4
