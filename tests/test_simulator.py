"""The simulator counts truly, races threads, and catches wrong kernels."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.simulator


@pytest.fixture
def metalsim():
    import metalsim

    return metalsim


def kernel(body, *extra_arguments):
    return f"""
    #include <metal_stdlib>
    using namespace metal;
    #define RELAXED memory_order_relaxed
    template <int>
    [[kernel]] void body(
        device uint* words [[buffer(0)]],
        threadgroup uint* shared [[threadgroup(0)]],
        {"".join(f"{argument}," for argument in extra_arguments)}
        uint member [[thread_index_in_threadgroup]]) {{
      [[maybe_unused]] auto atoms = reinterpret_cast<device atomic_uint*>(words);
      {body}
    }}
    template [[host_name("probe")]] [[kernel]] decltype(body<0>) body<0>;
    """


def test_counters_count_exactly(metalsim):
    source = kernel("""
      atomic_fetch_add_explicit(atoms + member % 2, simd_sum(words[2]), RELAXED);
      if (member == 0) atomic_load_explicit(atoms, RELAXED);
      if (member == 1) atomic_store_explicit(atoms + 3, 5u, RELAXED);
      if (member == 2) shared[0] = 1;
    """)
    with metalsim.counters() as outer:
        with metalsim.counters() as c:
            words = metalsim.probe(source, [0, 0, 1, 0], groups=3, threads=64)
        assert outer.dispatches == 1
        metalsim.probe(source, [0, 0, 1, 0])
    assert words == [96 * 32, 96 * 32, 1, 5]
    assert (c.dispatches, c.threadgroups, outer.dispatches) == (1, 3, 2)
    assert (c.device_atomics, c.hottest_address, c.simd_ops) == (192, 96, 192)
    assert c.device_bytes == 192 * (8 + 4) + 3 * (4 + 4)
    assert c.cas_retries == 0


def test_compare_exchange_fails_spuriously_and_every_attempt_counts(metalsim):
    source = kernel("""
      uint seen = 0;
      while (!atomic_compare_exchange_weak_explicit(
          atoms + member, &seen, 1u, RELAXED, RELAXED)) {}
    """)
    with metalsim.counters() as c:
        assert metalsim.probe(source, [0] * 64, threads=64) == [1] * 64
    assert c.cas_retries > 0
    assert c.device_atomics == 64 + c.cas_retries


def test_schedules_and_seeds_decide_the_interleaving(metalsim):
    racy = kernel("""
      atomic_store_explicit(atoms, atomic_load_explicit(atoms, RELAXED) + 1, RELAXED);
    """)

    def count(**settings):
        with metalsim.settings(**settings):
            return metalsim.probe(racy, [0], groups=4, threads=64)[0]

    assert count(schedule="forward") == count(schedule="reverse") == 256
    assert count(schedule="lockstep") == 1
    outcomes = [count(seed=seed) for seed in range(8)]
    assert len(set(outcomes)) > 1
    assert outcomes == [count(seed=seed) for seed in range(8)]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (
            "words[4] = 1;",
            "probe: thread .* writes out of bounds, at byte 16 .* buffer 0",
        ),
        ("words[0] = words[-1];", "reads out of bounds, at byte -4"),
        ("atomic_load_explicit(atoms + 4, RELAXED);", "reads out of bounds"),
        ("shared[4] = 1;", "out of bounds.* threadgroup memory 0"),
        ("*(device ulong*)(words + 1) = 1;", "misaligned"),
        ("if (member) words[0] = simd_shuffle(1u, 0);", "inactive lane 0"),
        ("if (member) simd_sum(1u);\nelse simd_max(1u);", "while others wait"),
        ("if (member) threadgroup_barrier(mem_flags::mem_threadgroup);", "only some"),
        ("atomic_load_explicit((device atomic<ulong>*)words, RELAXED);", "only 32-bit"),
        ("atomic_load_explicit(atoms, memory_order_acquire);", "undeclared"),
        ("simd_sum(ulong(member));", "no 64-bit"),
        ("thread uint* lost = words; *lost = 1;", "cannot initialize"),
        ("// \N{DEGREE SIGN}", "not ASCII"),
    ],
)
def test_wrong_kernels_are_caught(metalsim, body, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        metalsim.probe(kernel(body), [0] * 4)
    assert metalsim.probe(kernel("if (!member) words[0] = 7;"), [0]) == [7]


def test_wrong_dispatches_are_caught(metalsim):
    with pytest.raises(RuntimeError, match="buffer 9 is not bound"):
        metalsim.probe(kernel("", "device uint* other [[buffer(9)]]"), [0])
    with (
        metalsim.settings(max_threads=64),
        pytest.raises(RuntimeError, match="does not allow 128 threads"),
    ):
        metalsim.probe(kernel(""), [0], threads=128)


@pytest.mark.parametrize("target", [["show.py"], ["-m", "show"]])
def test_the_command_runs_any_program_on_the_gpu(tmp_path, target):
    (tmp_path / "show.py").write_text(
        "import sys, mlx.core as mx\n"
        "print(__name__, mx.default_device(), sys.argv[1:])\n"
        "sys.exit(3)\n"
    )
    options = ["--seed", "5", "--schedule", "reverse"]
    done = subprocess.run(
        [sys.executable, "-m", "metalsim", *options, *target, "--seed", "x"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "__main__ Device(gpu, 0) ['--seed', 'x']\n"
    assert done.returncode == 3
