"""An update takes over its operand's buffer, even while a read of that is in flight."""

import sys

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from peak_memory import address_of
from reference import assert_same

pytestmark = pytest.mark.usefixtures("stream")

ROWS, WIDTH = 2**12, 4
INDEX = np.arange(0, ROWS, 61)
TRANSFORMS = {"plain": lambda f: f, "compiled": mx.compile}


def start():
    return np.arange(ROWS * WIDTH, dtype=np.float32).reshape(ROWS, WIDTH)


def by_get(x, index):
    return s64.at(x)[index].get()


def by_gradient(x, index):
    return mx.grad(lambda rows: mx.square(rows).sum() / 2)(by_get(x, index))


def by_bags(x, index):
    return s64.segment_sum(x, mx.arange(len(index)), len(index), indices=index)


def while_the_stream_is_busy(index):
    """The same index, after enough work that a CPU stream falls behind the caller."""
    zeros = mx.sort(mx.zeros(2**16, index.dtype))
    return index + zeros[: len(index)]


@pytest.mark.quick(method="set")
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("method", ["set", "add"])
@pytest.mark.parametrize("read", [by_get, by_gradient, by_bags])
def test_rows_that_are_read_and_written_back(read, method, transform):
    @TRANSFORMS[transform]
    def step(x, index):
        return getattr(s64.at(x)[index], method)(2 * read(x, index))

    wanted = start()
    x = mx.array(wanted)
    address = address_of(x)
    for _ in range(3):
        x = step(x, while_the_stream_is_busy(mx.array(INDEX)))
        wanted[INDEX] *= {"set": 2, "add": 3}[method]
    assert address_of(x) == address
    assert_same(x, wanted)


@pytest.mark.races
def test_a_write_waits_for_a_read_that_it_does_not_depend_on():
    x, index = mx.array(start()), mx.array(INDEX)
    address = address_of(x)
    rows = by_get(x, index)
    x = s64.at(x)[index].set(mx.depends(mx.array(-1.0), rows))
    assert address_of(x) == address
    assert_same(rows, start()[INDEX])


@pytest.mark.parametrize("holder", ["the array", "a view", "a lazy read"])
def test_an_operand_that_is_still_needed_is_not_changed(holder):
    x, index = mx.array(start()), mx.array(INDEX)
    if holder == "a lazy read":
        held, wanted = by_get(x, index), start()[INDEX]
    else:
        held, wanted = x if holder == "the array" else x[:], start()
        mx.eval(held)
    x = s64.at(x)[index].set(-by_get(x, while_the_stream_is_busy(index)))
    assert_same(x[index], -start()[INDEX])
    assert_same(held, wanted)


def test_a_read_on_another_stream_keeps_its_operand(stream):
    x, index = mx.array(start()), mx.array(INDEX)
    address = address_of(x)
    with mx.stream(mx.new_stream(stream)):
        rows = by_get(x, while_the_stream_is_busy(index))
    mx.async_eval(rows)
    x = s64.at(x)[index].set(-1)
    is_in_place = address_of(x) == address
    assert_same(rows, start()[INDEX])
    # The simulator finishes a read as late as it can. Elsewhere it may be over already.
    assert not (is_in_place and stream == mx.gpu and "metalsim" in sys.modules)


@pytest.mark.races
def test_a_read_of_a_strided_view_comes_before_a_write():
    x, index = mx.array(start()), mx.array(INDEX)
    rows = by_get(x[::-1], index)
    x = s64.at(x)[index].set(mx.depends(mx.array(-1.0), rows))
    mx.eval(x)
    assert_same(rows, start()[::-1][INDEX])


def test_a_read_that_is_evaluated_inside_a_gradient_keeps_its_graph():
    def loss(x):
        rows = by_get(x, mx.array(INDEX))
        mx.eval(rows)
        return mx.square(rows).sum() / 2

    wanted = np.zeros_like(start())
    wanted[INDEX] = start()[INDEX]
    assert_same(mx.grad(loss)(mx.array(start())), wanted)


ATOMICS = {
    "add": lambda x, index: s64.atomic_add(x, index, 1),
    "swap": lambda x, index: s64.atomic_cas(x, index, by_get(x, index), 1 + x.size),
    "one slot": lambda x, index: s64.atomic_add(x, index[1], 1),
}


@pytest.mark.quick(order="old values first")
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("order", ["result first", "old values first"])
@pytest.mark.parametrize("atomic", ATOMICS)
def test_a_chain_of_atomics(atomic, order, transform):
    step = TRANSFORMS[transform](ATOMICS[atomic])
    x, index = mx.array(np.arange(ROWS)), mx.array(INDEX)
    address, olds = address_of(x), []
    for _ in range(3):
        x, old = step(x, while_the_stream_is_busy(index))
        olds.append(old)
    mx.eval([x, olds] if order == "result first" else [olds, x])
    assert address_of(x) == address

    wanted, slots = np.arange(ROWS), INDEX[1] if atomic == "one slot" else INDEX
    for old in olds:
        assert_same(old, np.asarray(wanted[slots]))
        wanted[slots] = 1 + ROWS if atomic == "swap" else wanted[slots] + 1
    assert_same(x, wanted)


def test_an_atomic_whose_old_values_are_evaluated_alone():
    x = mx.array(np.arange(ROWS))
    address = address_of(x)
    x, old = s64.atomic_add(x, [1, 1], 5)
    assert old.tolist() == [1, 6]
    assert address_of(x) == address
    assert x[:3].tolist() == [0, 11, 2]


def test_no_buffer_outlives_its_arrays():
    mx.synchronize()
    before = mx.get_active_memory()
    x, old = s64.atomic_add(mx.zeros(2**16, mx.int64), [1, 1], 5)
    mx.eval(old, by_get(x, mx.array([1])))
    x, old = s64.atomic_add(x, [1, 1], 5)
    mx.eval(old)
    del x, old
    mx.synchronize()
    assert mx.get_active_memory() - before < 2**16
