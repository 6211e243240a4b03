"""What the simulated GPU does for grouped entries."""

import mlx.core as mx
import numpy as np
import pytest

import metalsim
import mlx_scatter64 as s64
from mlx_scatter64 import torch_scatter as ts

RNG = np.random.default_rng(0)
ROWS, IDS = np.ones((2048, 64), np.float32), np.sort(RNG.integers(50, size=2048))
OFFSETS = np.searchsorted(IDS, np.arange(51))


def counts_of(call):
    with metalsim.counters() as counters:
        mx.eval(call())
    return counters


def gradient_of_get():
    return mx.vjp(
        lambda x: s64.at(x)[IDS].get(), [mx.zeros((50, 64))], [mx.array(ROWS)]
    )[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: s64.segment_sum(ROWS, IDS, 50),
        lambda: s64.segment_mean(ROWS, IDS, 50),
        lambda: s64.segment_max(ROWS, IDS, 50),
        lambda: ts.segment_sum_coo(ROWS, IDS, dim_size=50),
        lambda: ts.segment_sum_csr(ROWS[:, 0], OFFSETS),
        lambda: ts.segment_mean_csr(ROWS, OFFSETS),
        lambda: ts.segment_max_csr(ROWS, OFFSETS),
        lambda: ts.segment_min_coo(ROWS, IDS, dim_size=50),
        gradient_of_get,
    ],
)
def test_long_rows_and_offsets_need_no_atomics(call):
    assert counts_of(call).device_atomics == 0


@pytest.mark.parametrize("name", ["sum", "softmax"])
def test_no_thread_has_a_long_job(name):
    def busiest(size, count):
        offsets = s64.Segments.from_offsets([0] * count + [size])
        mx.eval(offsets)
        op = getattr(s64, f"segment_{name}")
        return counts_of(lambda: op(mx.ones(size), offsets)).busiest_thread

    most = busiest(2**13 - 1, 1)
    assert busiest(2**17 - 1, 1) < 2 * most
    assert busiest(2**13 - 1, 2**16) < 2 * most


@pytest.mark.parametrize("name", ["sum", "mean", "max"])
def test_a_fused_call_and_its_gradients_hold_no_row_for_each_entry(name):
    table, weights = mx.ones((16, 256)), mx.ones(1000)
    ids, indices = mx.array(RNG.integers(16, size=(2, 1000)))
    mx.eval(table, weights, ids, indices)

    def function(table, weights):
        op = getattr(s64, f"segment_{name}")
        return op(table, ids, 16, indices=indices, weights=weights)

    mx.reset_peak_memory()
    before = mx.get_active_memory()
    mx.eval(mx.vjp(function, [table, weights], [table]))
    assert mx.get_peak_memory() - before < 1000 * 256 * 4 / 3
