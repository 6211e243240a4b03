"""Drawn shapes, indices, layouts and options, against NumPy."""

import mlx.core as mx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from reference import (
    ALL,
    DTYPES,
    INDEX_DTYPES,
    METHODS,
    check,
    selected_slots,
    to_numpy,
    values_for,
)
from views import VIEWS


@given(data=st.data())
def test_any_scatter_matches_numpy(stream, data):
    def draw(choices):
        return data.draw(st.sampled_from(choices))

    def laid_out(values):
        return VIEWS[draw(list(VIEWS))](mx.array(values))

    def broadcastable(shape):
        kept = shape[draw([0, 0, 0, 1, len(shape)]) :]
        return tuple(draw([size, size, size, 1]) for size in kept)

    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    method, dtype, mode = draw(METHODS), draw(DTYPES), draw(["drop", "clip"])
    shape = data.draw(hnp.array_shapes(min_dims=1, max_dims=5, max_side=4))
    index_shape = data.draw(hnp.array_shapes(min_dims=0, max_dims=3, max_side=5))
    index_shape += draw([(), (), (), (), (37,), (0,)])

    index = []
    for size in shape[: data.draw(st.integers(1, len(shape)))]:
        values = rng.integers(-size - 1, size + 1, broadcastable(index_shape))
        values = np.asarray(values).astype(draw(INDEX_DTYPES))
        index.append(laid_out(values) if draw([True, True, False]) else ALL)
    index = tuple(index)

    selection = selected_slots(shape, to_numpy(index), mode).shape
    x = laid_out(values_for(method, rng, shape, dtype))
    updates = laid_out(values_for(method, rng, broadcastable(selection), dtype))
    check(method, x, index, updates, mode=mode)
