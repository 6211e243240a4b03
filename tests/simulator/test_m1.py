"""The executor of M1 machine code counts truly, and refuses what it does not know."""

from pathlib import Path

import mlx.core as mx
import numpy as np
import probe
import pytest

import metalsim
import mlx_scatter64 as s64
from metalsim import stock
from metalsim.m1 import toolchain
from programs import python


@pytest.mark.parametrize("method", ["add", "maximum"])
def test_stock_int32_gives_stock_results_in_about_32_instructions(method):
    rng = np.random.default_rng(0)
    wanted, updates = (rng.integers(-999, 999, n, np.int32) for n in (2**16, 2**13))
    index = rng.integers(0, wanted.size, updates.size, np.int32)
    out = mx.array(wanted)
    getattr(np, method).at(wanted, index, updates)
    with metalsim.settings(max_threads=stock.THREADS), metalsim.counters() as c:
        stock.scatter(method, out, mx.array(index), mx.array(updates))
    np.testing.assert_array_equal(np.array(out), wanted)
    assert c.instructions / updates.size == pytest.approx(32, abs=4)


def test_idle_lanes_are_paid_for():
    def instructions(threads):
        with metalsim.counters() as c:
            probe.run("words[member] += 1;", [0] * 64, threads=threads)
        return c.instructions

    assert instructions(1) == instructions(32) > 0
    assert instructions(33) == instructions(64) == 2 * instructions(32)


@pytest.mark.parametrize(("stride", "lines"), [(1, 1), (2, 2), (32, 32), (33, 32)])
def test_an_access_counts_each_line_that_it_touches(stride, lines):
    with metalsim.counters() as c:
        probe.run(f"words[member * {stride}] = 1;", [0] * 1100)
    assert (c.cache_lines, c.device_bytes) == (lines, 32 * 4)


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
        probe.run("words[member + 4096] = 1;")


PROGRAM = 'import probe; print(probe.run("if (member == 0) words[0] ^= 0x5a5a;"))'


def test_results_come_from_the_listing_and_an_unknown_instruction_is_an_error(tmp_path):
    def run():
        script = tmp_path / "program.py"
        script.write_text(
            f"import sys; sys.path[0] = {str(Path(__file__).parent)!r}\n{PROGRAM}"
        )
        return python("-m", "metalsim", "--m1", script)

    assert run().stdout == f"[{0x5A5A}, 0, 0, 0]\n"
    listings = (toolchain.FOLDER / "listings").glob("*.txt")
    ours = {
        path: text for path in listings if f" {0x5A5A}\n" in (text := path.read_text())
    }
    try:
        for path, text in ours.items():
            path.write_text(text.replace(f" {0x5A5A}\n", " 7\n"))
        assert run().stdout == "[7, 0, 0, 0]\n"
        for path, text in ours.items():
            path.write_text(text.replace(" xor ", " frobnicate "))
        assert "the M1 executor does not know 'frobnicate" in run().stderr
    finally:
        for path in ours:
            path.unlink()
