"""Drawn shapes, dtypes, index expressions, layouts and options, against NumPy."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mlx_scatter64._ext import possible_strategies, with_strategy
from reference import (
    ALL_DTYPES,
    DTYPES,
    INDEX_DTYPES,
    INEXACT,
    assert_same,
    call,
    expected,
    methods_of,
    selected_slots,
    to_mlx,
    to_numpy,
    values_for,
)
from views import VIEWS

BOUNDS = st.none() | st.integers(-6, 6)
SLICES = st.builds(slice, BOUNDS, BOUNDS, st.sampled_from([None, 1, 2, -1, -2, 3, -7]))


class Drawing:
    """Draws the parts of one call from Hypothesis."""

    def __init__(self, data):
        self.draw = data.draw
        self.rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def shape(self, most_dims):
        ndim = self.pick(*[*range(most_dims, 0, -1)] * 6, 0)
        return tuple(self.pick(*[3, 2, 4, 1, 5] * 10, 0) for _ in range(ndim))

    def broadcastable(self, shape):
        kept = shape[self.pick(0, 0, 0, 1, len(shape)) :]
        return tuple(self.pick(size, size, size, 1) for size in kept)

    def on_mlx(self, values):
        return VIEWS[self.pick(*VIEWS)](to_mlx(values))

    def in_any_form(self, values):
        """An MLX array in some layout, a NumPy array or a list."""
        form = self.pick("mlx", "mlx", "numpy", "list")
        if form == "list" and values.size and values.ndim:
            # A list's ints must fit int64, unless they are for uint64.
            return values.tolist() if values.dtype != np.uint64 else values
        return values if form == "numpy" else self.on_mlx(values)

    def integer_array(self, size, index_shape):
        if index_shape and self.pick(*[False] * 5, True):
            step = self.pick(1, -1, 2)
            return range(-1, -1 + step * index_shape[-1], step)
        beyond = self.pick(0, 0, 1) or size == 0
        shape = self.broadcastable(index_shape)
        values = self.rng.integers(-size - beyond, size + beyond, shape)
        return self.in_any_form(np.asarray(values).astype(self.pick(*INDEX_DTYPES)))

    def mask(self, shape, count):
        """True in `count` places, or in one if it is too small, which broadcasts."""
        size = int(np.prod(shape))
        mask = self.rng.permutation(size) < (count if count <= size else 1)
        if not shape:
            return self.pick(bool, np.bool_, mx.array)(bool(mask[0]))
        # A broadcast view would change the count.
        return self.pick(mx.array, np.array, np.ndarray.tolist if size else np.array)(
            mask.reshape(shape)
        )

    def index(self, shape):
        index_shape = self.shape(2) + self.pick((), (), (), (), (37,))
        count = index_shape[-1] if index_shape else self.pick(2, 1, 0, 5)
        kinds = ["array"] * 3 + ["whole", "slice", "int", "mask", "new", "..."]
        items, axis = [], 0
        while axis < len(shape) or self.pick(False, False, False, True):
            kind = self.pick(*kinds) if axis < len(shape) else self.pick("new", "mask")
            sizes = shape[axis : axis + (kind != "new")]
            if kind == "array":
                items.append(self.integer_array(*sizes, index_shape))
            elif kind == "int" and sizes != (0,):
                place = self.draw(st.integers(-sizes[0], sizes[0] - 1))
                items.append(self.pick(int, np.int16)(place))
            elif kind == "mask":
                sizes = shape[axis : axis + self.pick(1, 1, 2, 0)]
                # No mask on an empty axis has a count of 1 to broadcast.
                sizes = () if 0 in sizes and count else sizes
                items.append(self.mask(sizes, count))
            elif kind == "...":
                sizes = shape[axis : axis + self.pick(0, 1, 2, 9)]
                items.append(...)
                kinds.remove("...")
            else:
                whole = None if kind == "new" else slice(None)
                items.append(self.draw(SLICES) if kind == "slice" else whole)
            axis += len(sizes)
        if items and items[-1] is ... and self.pick(True, False):
            items.pop()
        return items[0] if len(items) == 1 and self.pick(True, False) else tuple(items)


@given(data=st.data())
def test_any_call_matches_numpy(stream, data):
    drawing = Drawing(data)
    pick, rng = drawing.pick, drawing.rng
    dtype = pick(*DTYPES, *ALL_DTYPES)
    method = pick(*methods_of(dtype), "get")
    mode = pick("drop", "clip", "raise")
    shape = drawing.shape(5)
    index = drawing.index(shape)

    slots = selected_slots(shape, to_numpy(index), mode)
    per_slot = np.unique(slots, return_counts=True)[1].max(initial=1)
    x = drawing.on_mlx(values_for(method, rng, shape, dtype))
    update_shape = drawing.broadcastable(slots.shape)
    # A rounded sum or product would depend on the order.
    if dtype in INEXACT and per_slot > 4 and update_shape != slots.shape:
        update_shape = slots.shape
    values = values_for(method, rng, update_shape, dtype, per_slot)
    updates = drawing.in_any_form(values) if per_slot <= 4 else to_mlx(values)

    options, where = {"mode": mode, "deterministic": pick(False, True)}, True
    if pick(False, False, True):
        options["where"] = drawing.in_any_form(
            np.asarray(rng.random(drawing.broadcastable(slots.shape)) < 0.6)
        )
        where = np.asarray(to_numpy(options["where"]))
    used = slots[np.broadcast_to(where, slots.shape)]
    if method != "get":
        is_unique = np.unique(used[used >= 0]).size == (used >= 0).sum()
        options["unique_indices"] = is_unique and pick(False, True)
        # The result must be right even if the indices are not sorted.
        options["indices_are_sorted"] = pick(False, True)

    if mode == "raise" and (used < 0).any():
        with pytest.raises(IndexError, match="out of range"):
            call(method, x, index, updates, **options)
        return
    if mode == "raise" and slots.size == 0:
        options["mode"] = "drop"
    before = to_numpy((x, index, updates))
    wanted = expected(method, *before, mode, where)
    result = call(method, x, index, updates, **options)
    if pick(False, True) and (strategies := possible_strategies(result)):
        result = with_strategy(result, pick(*strategies))
    assert_same(result, wanted)
    assert_same(x, before[0])


@given(data=st.data())
def test_transforms_agree_with_plain_calls(stream, data):
    drawing = Drawing(data)
    pick, rng = drawing.pick, drawing.rng
    method, mode = pick(*methods_of("float32"), "get"), pick("drop", "clip")
    shape = drawing.shape(4)
    index = drawing.index(shape)
    selection = selected_slots(shape, to_numpy(index), mode).shape
    # Few enough updates that no product leaves the range of float32.
    assume(np.prod(selection) < 2000)

    def function(x, updates):
        return call(method, x, index, updates, mode=mode)

    def near_one(shape):
        return mx.array(np.asarray(rng.uniform(0.98, 1.02, shape), np.float32))

    shapes = shape, drawing.broadcastable(selection)
    points = [[near_one(shape) for shape in shapes] for _ in range(2)]
    results = [function(*point) for point in points]
    batch = mx.compile(mx.vmap(function))(*map(mx.stack, zip(*points, strict=True)))
    np.testing.assert_allclose(to_numpy(batch), to_numpy(mx.stack(results)), 1e-3, 1e-3)

    # The vjp is the transpose of the jvp.
    point, tangents = points
    weights = near_one(results[0].shape)
    _, (change,) = mx.jvp(function, point, tangents)
    _, cotangents = mx.vjp(function, point, [weights])
    terms = [(c * t).sum().item() for c, t in zip(cotangents, tangents, strict=True)]
    tolerance = 1e-3 * sum(map(abs, terms))
    assert (change * weights).sum().item() == pytest.approx(sum(terms), abs=tolerance)
