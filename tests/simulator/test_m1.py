"""The M1 executor counts correctly, and rejects what it does not know."""

import shlex
import zlib

import mlx.core as mx
import numpy as np
import probe
import pytest

import metalsim
import mlx_scatter64 as s64
from metalsim import _native, stock
from metalsim.m1 import compiler


@pytest.mark.parametrize("method", ["add", "maximum"])
def test_mlx_int32_kernel_is_correct_and_takes_about_32_instructions(method):
    rng = np.random.default_rng(0)
    wanted, updates = (rng.integers(-999, 999, n, np.int32) for n in (2**16, 2**13))
    index = rng.integers(0, wanted.size, updates.size, np.int32)
    out = mx.array(wanted)
    getattr(np, method).at(wanted, index, updates)
    with metalsim.settings(max_threads=stock.THREADS), metalsim.counters() as c:
        stock.scatter(method, out, mx.array(index), mx.array(updates))
    np.testing.assert_array_equal(np.array(out), wanted)
    assert c.instructions / updates.size == pytest.approx(32, abs=4)


def test_instruction_counts_include_idle_lanes():
    def instructions(threads):
        with metalsim.counters() as c:
            probe.run("words[tid] += 1;", [0] * 64, threads=threads)
        return c.instructions

    assert instructions(1) == instructions(32) > 0
    assert instructions(33) == instructions(64) == 2 * instructions(32)


@pytest.mark.parametrize(("stride", "lines"), [(1, 1), (2, 2), (32, 32), (33, 32)])
def test_an_access_counts_each_line_that_it_touches(stride, lines):
    with metalsim.counters() as c:
        probe.run(f"words[tid * {stride}] = 1;", [0] * 1100)
    assert (c.cache_lines, c.device_bytes) == (lines, 32 * 4)


def counted(body):
    with metalsim.counters() as c:
        probe.run(body, [0] * 1100)
    return c


def test_a_multiply_or_a_shift_costs_four_cycles():
    def extra_cycles(operator):
        c = counted(f"words[tid] = words[tid] {operator} words[tid + 32];")
        return (c.cycles - c.instructions) // 32

    assert extra_cycles("*") == extra_cycles(">>") == extra_cycles("^") + 3


def test_only_loads_that_depend_on_one_another_wait_in_turn():
    together = counted("words[tid] = words[tid + 32] ^ words[tid + 64];")
    chained = counted("words[tid] = words[words[words[tid + 32] + 64] + 96];")
    assert (together.memory_waits, chained.memory_waits) == (1, 3)


@pytest.mark.parametrize(("words", "turns"), [(32, 1), (8, 4), (2, 16)])
def test_lanes_on_one_word_of_threadgroup_memory_conflict(words, turns):
    c = counted(
        "threadgroup metal::atomic_uint cells[32];"
        f"words[tid] = metal::atomic_fetch_add_explicit(cells + tid % {words}, tid,"
        " metal::memory_order_relaxed);"
    )
    assert c.threadgroup_conflicts == 32 * (turns - 1)


@pytest.mark.parametrize("slots", [256, 2**16])
def test_the_two_executors_count_alike(slots):
    rng = np.random.default_rng(0)
    index = mx.array(rng.integers(0, slots, 2**16, np.int32))

    def counts(m1):
        x = mx.array(np.zeros(slots, np.int64))
        with metalsim.settings(m1=m1), metalsim.counters() as c:
            mx.eval(s64.at(x)[index].add(2**40 + 1))
        return c.dispatches, c.threadgroups, c.device_atomics, c.hottest_address

    assert counts(m1=True) == pytest.approx(counts(m1=False), rel=0.02)


def test_an_enumerator_can_name_a_buffer():
    before = "enum { kWords, kExtra };"
    assert probe.copy_from_buffer_1([7], "kExtra", before=before) == [7]


def test_an_access_out_of_bounds_is_an_error():
    with pytest.raises(RuntimeError, match="writes outside the outputs"):
        probe.run("words[tid + 4096] = 1;")


XOR = "if (tid == 0) words[0] ^= 23130;"


@pytest.fixture(scope="module")
def xor_listing():
    name, source = probe.kernel(XOR)
    return compiler.listing(source, name)


@pytest.fixture
def run_listing(tmp_path):
    """Runs a listing that the test supplies, in place of the M1 compiler's."""
    path = tmp_path / "listing.txt"
    set_commands = _native.library().metalsim_set_compile_commands

    def run(listing):
        path.write_text(listing)
        # The executor keeps each kernel's listing, so this must be a new kernel.
        return probe.run(f"{XOR} // {zlib.crc32(listing.encode())}")

    # The kernel's name is appended to this command, and `%.0s` discards it.
    print_path = shlex.join(["printf", "%s%.0s", str(path)]).encode()
    set_commands(_native.COMPILE_COMMAND, print_path)
    yield run
    set_commands(_native.COMPILE_COMMAND, _native.M1_COMPILE_COMMAND)


def test_results_come_from_the_listing(run_listing, xor_listing):
    assert run_listing(xor_listing) == [23130, 0, 0, 0]
    assert run_listing(xor_listing.replace(" 23130\n", " 7\n")) == [7, 0, 0, 0]


def test_an_unknown_instruction_is_an_error(run_listing, xor_listing):
    with pytest.raises(RuntimeError, match="the M1 executor does not know 'frobnicate"):
        run_listing(xor_listing.replace(" xor ", " frobnicate "))
