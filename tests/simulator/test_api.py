"""The simulator's interface: its counters, its schedules and its command."""

import os
from pathlib import Path

import mlx.core as mx
import probe
import pytest

import metalsim
from programs import python


def test_counters_count_exactly():
    body = """
      atomic_fetch_add_explicit(atomics + tid % 2, simd_sum(words[2]), RELAXED);
      if (tid == 0) atomic_load_explicit(atomics, RELAXED);
      if (tid == 1) atomic_store_explicit(atomics + 3, 5u, RELAXED);
      if (tid == 2) shared[0] = 1;
    """
    with metalsim.counters() as outer:
        with metalsim.counters() as c:
            words = probe.run(body, [0, 0, 1, 0], groups=3, threads=64)
        assert outer.dispatches == 1
        probe.run(body, [0, 0, 1, 0])
    assert words == [96 * 32, 96 * 32, 1, 5]
    assert (c.dispatches, c.threadgroups, outer.dispatches) == (1, 3, 2)
    assert (c.device_atomics, c.hottest_address, c.simd_ops) == (192, 96, 192)
    assert c.device_bytes == 192 * (8 + 4) + 3 * (4 + 4)
    assert (c.cas_retries, c.busiest_thread, c.threadgroup_atomics) == (0, 3, 0)
    with pytest.raises(AttributeError, match="only under --m1"):
        _ = c.instructions


def test_threadgroup_atomics_have_a_counter_of_their_own():
    body = f"""
      auto cell = (threadgroup atomic_uint*)shared;
      if (tid == 0) atomic_store_explicit(cell, 0u, RELAXED);
      {probe.BARRIER}
      if (tid < 5) atomic_fetch_add_explicit(cell, 1u, RELAXED);
    """
    with metalsim.counters() as c:
        probe.run(body, groups=2)
    assert (c.threadgroup_atomics, c.device_atomics) == (10, 0)


def test_mlxs_own_ops_are_counted_apart():
    x = mx.array([[1.0, 2.0, 3.0]] * 2)
    with metalsim.counters() as c:
        mx.eval((x.T * 2).reshape(3, 2, 1), mx.add(x, x, stream=mx.cpu))
    assert (c.mlx_ops, c.mlx_bytes, c.dispatches) == (1, 24 + 4 + 24, 0)


def test_a_ballot_has_a_bit_for_each_lane_and_garbage_above():
    body = """
      ulong votes = simd_vote::vote_t(simd_ballot(tid % 31 == 0));
      if (tid < 2) words[tid] = uint(votes >> 32 * tid);
    """
    lanes, above = probe.run(body, [0, 0])
    assert lanes == 2**31 + 1
    assert above != 0


def test_compare_exchange_fails_spuriously_and_every_attempt_counts():
    body = """
      uint expected = 0;
      while (!atomic_compare_exchange_weak_explicit(
          atomics + tid, &expected, 1u, RELAXED, RELAXED)) {}
    """
    with metalsim.counters() as c:
        assert probe.run(body, [0] * 64, threads=64) == [1] * 64
    assert c.cas_retries > 0
    assert c.device_atomics == 64 + c.cas_retries


def test_schedules_and_seeds_decide_the_interleaving():
    racy_increment = """
      uint old = atomic_load_explicit(atomics, RELAXED);
      atomic_store_explicit(atomics, old + 1, RELAXED);
    """

    def count(**settings):
        with metalsim.settings(**settings):
            return probe.run(racy_increment, [0], groups=4, threads=64)[0]

    assert count(schedule="forward") == count(schedule="reverse") == 256
    assert count(schedule="lockstep") == 1
    outcomes = [count(seed=seed) for seed in range(8)]
    assert len(set(outcomes)) > 1
    assert outcomes == [count(seed=seed) for seed in range(8)]


@pytest.mark.parametrize("target", [["show.py"], ["-m", "show"]])
def test_the_command_runs_any_program_on_the_gpu(tmp_path, target):
    (tmp_path / "show.py").write_text(
        "import sys, mlx.core as mx\n"
        "print(__name__, mx.default_device(), sys.argv[1:])\n"
        "sys.exit(3)\n"
    )
    options = ["--seed", "5", "--schedule", "reverse"]
    done = python("-m", "metalsim", *options, *target, "--seed", "x", cwd=tmp_path)
    assert done.stdout == "__main__ Device(gpu, 0) ['--seed', 'x']\n"
    assert done.returncode == 3


SWALLOWED = """
import mlx.core as mx, numpy as np, probe

def test_right_result_wrong_kernel():
    words = probe.array([0])
    probe.set_kernel("words[9] = 1;")
    probe.dispatch(words)
    assert np.array(words + 1).shape == (1,)

if __name__ == "__main__":
    test_right_result_wrong_kernel()
"""


@pytest.mark.parametrize("runner", [["metalsim"], ["pytest", "-p", "conftest"]])
def test_a_fault_that_numpy_swallows_still_fails(tmp_path, runner):
    (tmp_path / "test_it.py").write_text(SWALLOWED)
    here = Path(__file__).parent
    env = os.environ | {"PYTHONPATH": f"{here}:{here.parent}:{here.parent}/support"}
    done = python("-m", *runner, "test_it.py", cwd=tmp_path, env=env)
    assert done.returncode == 1
    assert "in buffer 0: out of bounds" in done.stdout + done.stderr
    assert "RuntimeError" not in done.stdout + done.stderr
