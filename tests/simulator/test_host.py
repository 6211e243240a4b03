"""Host code that breaks a rule of Metal or of MLX's encoder is stopped."""

import mlx.core as mx
import probe
import pytest

import metalsim
from metalsim import _host as host

ONE = (1, 1, 1)


@pytest.fixture(autouse=True)
def _clean_encoder():
    """Drops the bindings that a rejected call leaves behind."""
    yield
    host.synchronize()


@pytest.fixture
def words():
    return probe.array([0, 0, 0, 0])


def rejected(message):
    return pytest.raises(RuntimeError, match=rf"probe_\w+: .*{message}")


def finish(words, **sizes):
    probe.dispatch(words, **sizes)
    host.synchronize()
    return words.tolist()


@pytest.mark.parametrize("schedule", metalsim.SCHEDULES)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("words[0] = 1;", "shared[0] = words[0];"),
        ("shared[0] = words[0];", "words[0] = 1;"),
        ("atomic_store_explicit(atomics, 1u, RELAXED);",) * 2,
    ],
    ids=["read after write", "write after read", "atomics"],
)
def test_dispatching_again_without_binding_gets_no_barrier(
    words, first, second, schedule
):
    def run(between):
        probe.set_kernel(first)
        probe.dispatch(words, threads=1)
        probe.set_kernel(second)
        between()
        host.dispatch_threads(ONE, ONE)
        with metalsim.settings(schedule=schedule):
            host.synchronize()
        return words.tolist()

    assert run(host.barrier) == [1, 0, 0, 0]
    assert run(lambda: host.set_output_array(words, 0)) == [1, 0, 0, 0]
    with rejected(r"thread 0 .* buffer 0: no barrier separates it from probe_\w+"):
        run(lambda: None)


def test_a_write_does_not_wait_for_an_earlier_read(words):
    """That is the rule of MLX before 0.32.0."""

    def run(between):
        other = probe.array([7])
        probe.set_kernel("words[0] = *other;", "const device uint* other [[buffer(1)]]")
        host.set_input_array(other, 1)
        probe.dispatch(words, threads=1)
        between()
        probe.set_kernel("words[0] = 1;")
        finish(other, threads=1)
        return words.tolist()

    assert run(host.barrier) == [7, 0, 0, 0]
    with rejected("no barrier separates it"):
        run(lambda: None)


def test_a_write_through_an_input_binding(words):
    probe.set_kernel("other[0] = 1;", "device uint* other [[buffer(1)]]")
    other = probe.array([0])
    host.set_input_array(other, 1)
    with rejected("thread 0 .* writes byte 0 of 4 in buffer 1: it is an input"):
        finish(words, threads=1)


def test_scratch_must_be_kept_alive(words):
    def run(keep):
        probe.set_kernel("words[0] = *other = 9;", "device uint* other [[buffer(1)]]")
        scratch = host.allocate(1)
        host.set_output_array(scratch, 1)
        keep(scratch)
        del scratch
        return finish(words, threads=1)

    assert run(host.add_temporary) == [9, 0, 0, 0]
    with rejected("buffer 1 was freed before the dispatch ran"):
        run(lambda scratch: None)


@pytest.mark.parametrize(
    ("argument", "length", "message"),
    [
        ("constant uint& n", None, "is not bound"),
        ("constant ulong& n", 4, "is too short"),
        ("constant uint& n", 8, "has inline bytes that do not match"),
        ("constant ulong* n", 12, "has inline bytes that do not match"),
        ("device uint* n", 4, "is writable"),
    ],
)
def test_arguments_that_do_not_suit_the_kernel(words, argument, length, message):
    probe.set_kernel("", f"{argument} [[buffer(9)]]")
    if length:
        host.set_bytes(bytes(length), 9)
    with rejected(f"buffer 9 {message}"):
        finish(words)


def test_an_array_that_is_misaligned_for_its_type():
    view = mx.zeros(9, mx.uint8)[1:]
    mx.eval(view)
    probe.set_kernel("")
    with rejected("buffer 0 is misaligned"):
        finish(view)


def test_threadgroup_memory_with_no_length(words):
    probe.set_kernel("", "threadgroup uint* more [[threadgroup(1)]]")
    with rejected("threadgroup memory 1 is too short"):
        finish(words)


# Each has a call, a pair of arguments (the last that is allowed and one that is not),
# and the error.
LIMITS = {
    "buffers": (
        lambda index: host.set_bytes(b"1", index),
        (30, 31),
        "buffer 31 is over the limit",
    ),
    "inline bytes": (
        lambda length: host.set_bytes(bytes(length), 1),
        (4096, 4097),
        "buffer 1 cannot have 4097 inline bytes",
    ),
    "no inline bytes": (
        lambda length: host.set_bytes(bytes(length), 1),
        (1, 0),
        "buffer 1 cannot have 0 inline bytes",
    ),
    "empty array": (
        lambda size: host.set_input_array(probe.array([0] * size), 1),
        (1, 0),
        "buffer 1 is empty",
    ),
    "threadgroup memory": (
        lambda length: host.set_threadgroup_memory_length(length - 16, 1),
        (32768, 32784),
        "32784 bytes of threadgroup memory are over the limit",
    ),
    "threadgroup memory unit": (
        lambda length: host.set_threadgroup_memory_length(length, 1),
        (32, 24),
        "threadgroup memory 1 is not a multiple of 16 bytes",
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits(words, limit):
    call, (allowed, too_much), message = LIMITS[limit]

    def run(amount):
        probe.set_kernel("words[0] = 1;")
        call(amount)
        return finish(words, threads=1)

    assert run(allowed) == [1, 0, 0, 0]
    with rejected(message):
        run(too_much)


@pytest.mark.parametrize(
    ("grid", "group", "message"),
    [
        (ONE, (1024, 1, 1), "does not allow 1024 threads"),
        (ONE, (32, 16, 2), "does not allow 1024 threads"),
        ((2**24, 1, 1), (256, 1, 1), f"a side of {2**32} threads"),
        ((1, 1, 2**32), ONE, f"a side of {2**32} threads"),
        ((1, 0, 1), ONE, "a side of 0 threads"),
    ],
)
def test_grids_and_threadgroups(grid, group, message):
    probe.set_kernel("")
    with rejected(message):
        host.dispatch_threadgroups(grid, group)


def test_threadgroups_at_the_edge_of_a_grid_are_smaller():
    counts = probe.array([0] * 30)
    probe.set_kernel(
        "words[(at.z * size.y + at.y) * size.x + at.x] += 1;",
        "uint3 at [[thread_position_in_grid]]",
        "uint3 size [[threads_per_grid]]",
    )
    host.set_output_array(counts, 0)
    host.set_threadgroup_memory_length(16, 0)
    host.dispatch_threads((5, 3, 2), (2, 2, 2))
    host.synchronize()
    assert counts.tolist() == [1] * 30


def test_two_sources_under_one_library_name():
    source = "kernel void twice() {}"
    host.set_pipeline("twice", source)
    host.set_pipeline("twice", source)
    with pytest.raises(RuntimeError, match="library twice was built from another"):
        host.set_pipeline("twice", source + " ")
