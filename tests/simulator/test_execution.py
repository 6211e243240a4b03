"""A kernel that breaks a rule is stopped, although a Mac might let it pass."""

import mlx.core as mx
import probe
import pytest
from probe import BARRIER

import metalsim
from metalsim import _host as host

ADD = "atomic_fetch_add_explicit(atomics, 1u, RELAXED);"
LOAD = "atomic_load_explicit(atomics, RELAXED)"
FIRST = "if (!tid && !group.x)"
LAST = "if (tid == 63 && group.x == 1)"
DEVICE_BARRIER = "threadgroup_barrier(mem_flags::mem_device);"
SAME_DISPATCH = "by another threadgroup in the same dispatch"

WRONG_KERNELS = {
    "write past the end": (
        f"{FIRST} words[4] = 1;",
        "writes byte 16 of 16 in buffer 0: out of bounds",
    ),
    "read before the start": (
        "if (words[-1]) words[0] = 1;",
        "reads byte -4 of 16 in buffer 0: out of bounds",
    ),
    "read across the end": (
        "if (*(device ulong*)(words + 3)) words[0] = 1;",
        "reads byte 12 of 16 in buffer 0: out of bounds",
    ),
    "atomic past the end": (
        "atomic_load_explicit(atomics + 4, RELAXED);",
        "atomically reads byte 16 of 16 in buffer 0: out of bounds",
    ),
    "past threadgroup memory": ("shared[4] = 1;", "threadgroup memory 0: out of"),
    "past a local array": (
        "uint a[2] = {}; a[tid] = 1; if (!a[0] && !a[1]) words[0] = 1;",
        "an array index out of bounds at <stdin>:12",
    ),
    "misaligned": ("*(device ulong*)(words + 1) = 1;", "buffer 0: misaligned"),
    "misaligned atomic": (
        "atomic_load_explicit((device atomic_int*)((device char*)words + 2), RELAXED);",
        "buffer 0: misaligned",
    ),
    "unwritten threadgroup memory": (
        f"if (!tid) shared[0] = 1; {BARRIER} {FIRST} words[0] = shared[1];",
        "reads byte 4 of 16 in threadgroup memory 0: nothing has written it",
    ),
    "another threadgroup's memory": (
        f"{FIRST} shared[0] = 1; {BARRIER} {LAST} words[0] = shared[0];",
        "threadgroup memory 0: nothing has written it",
    ),
    "atomic on unwritten memory": (
        "atomic_fetch_or_explicit((threadgroup atomic_uint*)shared, 1u, RELAXED);",
        "atomically writes byte 0 of 16 in threadgroup memory 0: nothing has written",
    ),
    "plain write and atomic": (
        f"{FIRST} words[0] = 0; else {LAST} {ADD}",
        "buffer 0: it races with (a plain write|an atomic)",
    ),
    "wide plain read and atomic": (
        f"{LAST} words[2] = *(device ulong*)words >> 32;"
        "atomic_fetch_add_explicit(atomics + 1, 1u, RELAXED);",
        "buffer 0: it races with (a plain read|an atomic)",
    ),
    "two plain writes": (
        "if (!group.x && tid < 2) words[0] = 1;",
        "buffer 0: it races with a plain write by another thread since",
    ),
    "a byte and its word": (
        f"{FIRST} words[0] = 1; {LAST} ((device uchar*)words)[3] = 1;",
        f"buffer 0: it races with a plain write {SAME_DISPATCH}",
    ),
    "plain write read by another threadgroup": (
        f"{FIRST} words[0] = 1; {DEVICE_BARRIER} {LAST} words[1] = words[0];",
        f"buffer 0: it races with a plain (write|read) {SAME_DISPATCH}",
    ),
    "no threadgroup barrier": (
        f"if (!tid) shared[0] = 1; {BARRIER}"
        f"if (!tid) shared[0] = 2; {LAST} words[0] = shared[0];",
        "threadgroup memory 0: it races with a plain",
    ),
    "a barrier for the other memory": (
        f"{FIRST} words[0] = 1; {BARRIER} if (tid == 1 && !group.x) words[0]++;",
        "buffer 0: it races with a plain write by another thread",
    ),
    "inactive lane": (
        "if (tid % 32) simd_shuffle(1u, 0);",
        "shuffles from inactive lane 0",
    ),
    "lane past the last": ("simd_shuffle(1u, 32);", "shuffles from inactive lane 32"),
    "varying mask": ("simd_shuffle_xor(1u, tid % 2);", "another mask or delta"),
    "lanes at different calls": (
        "if (tid) simd_sum(1u);\nelse simd_max(1u);",
        "others wait",
    ),
    "a barrier that some threads skip": (
        f"if (tid) {BARRIER}",
        "only some threads reach",
    ),
    "two barriers": (f"if (tid) {BARRIER}\nelse {BARRIER}", "others wait"),
    "waits for ever": (f"while (!{LOAD}) {{}}", "buffer 0: it waits for another"),
    "polls two words": (
        "while (!words[0] && !words[1]) {}",
        "buffer 0: it waits for another",
    ),
    "polls as a SIMD group": (
        f"if (!group.x && tid < 2) while (simd_any(!{LOAD})) {{}}",
        "buffer 0: it waits for another",
    ),
    "int overflow": (
        f"{LAST} words[0] = int(tid) + 0x7fffffff;",
        "a signed overflow at <stdin>:12",
    ),
    "long overflow": (
        f"{LAST} words[0] = long(tid) * (1l << 60);",
        "a signed overflow",
    ),
    "promoted overflow": (
        "ushort a = ~words[1]; if (a * a == 1) words[0] = 1;",
        "a signed overflow",
    ),
    "division by zero": ("words[0] = 1 / words[1];", "a division by zero"),
    "negative remainder": (
        f"{LAST} words[0] = -int(tid) % 5;",
        "a remainder with a negative operand",
    ),
    "wide shift": (f"{LAST} words[0] = 1u << tid;", "a shift count out of range"),
}

VALID_KERNELS = {
    "a barrier orders a threadgroup": (
        f"if (!tid) shared[0] = 5; {BARRIER} if (tid == 1) shared[0]++; {BARRIER}"
        f"if (tid == 2) words[group.x] = shared[0]; {DEVICE_BARRIER}"
        "if (tid == 3) words[group.x]++;",
        [7, 7, 0, 0],
    ),
    "a SIMD group's barrier orders its atomics": (
        "auto own = atomics + 2 * group.x + tid / 32;"
        "atomic_fetch_add_explicit(own, 1u, RELAXED);"
        "simdgroup_barrier(mem_flags::mem_device);"
        "if (atomic_load_explicit(own, RELAXED) != 32) words[4] = 1;",
        [32, 32, 32, 32],
    ),
    "bytes of one word do not race": (
        "if (tid < 2) ((device uchar*)words)[2 * group.x + tid] = 1;",
        [0x01010101, 0, 0, 0],
    ),
    "a word beside an atomic": (f"if (!words[1]) {ADD}", [128, 0, 0, 0]),
    "a lock-free loop": (
        f"uint old = {LOAD}; while (!atomic_compare_exchange_weak_explicit("
        "atomics, &old, old + 2, RELAXED, RELAXED)) {}",
        [256, 0, 0, 0],
    ),
    "SIMD functions": (
        "uint up = simd_shuffle_up(tid, 2), down = simd_shuffle_down(tid, 2);\n"
        "uint sum = simd_prefix_inclusive_sum(tid);\n"
        "uint filled = simd_shuffle_and_fill_up(tid, tid + 100, 2);"
        "if (group.x && tid == 1) { words[0] = up; words[1] = filled; }"
        "if (group.x && tid == 4) { words[2] = down; words[3] = sum; }",
        [1, 131, 6, 10],
    ),
}


@pytest.fixture(params=metalsim.SCHEDULES)
def _every_schedule(request):
    with metalsim.settings(schedule=request.param):
        yield


def stopped(message):
    thread = r"thread \d+ of threadgroup \([01], 0, 0\)"
    return pytest.raises(RuntimeError, match=rf"probe_\w+: {thread} .*{message}")


@pytest.mark.usefixtures("_every_schedule")
@pytest.mark.parametrize("name", WRONG_KERNELS)
def test_wrong_kernels(name):
    body, message = WRONG_KERNELS[name]
    with stopped(message):
        probe.run(body, groups=2, threads=64)
    assert probe.run(ADD) == [32, 0, 0, 0]


@pytest.mark.usefixtures("_every_schedule")
@pytest.mark.parametrize("name", VALID_KERNELS)
def test_valid_kernels(name):
    body, wanted = VALID_KERNELS[name]
    assert probe.run(body, groups=2, threads=64) == wanted


def test_the_message_names_the_thread_at_fault():
    with pytest.raises(RuntimeError, match=r"thread 63 of threadgroup \(1, 0, 0\)"):
        probe.run(f"{LAST} words[4] = 1;", groups=2, threads=64)


@pytest.mark.parametrize(
    ("body", "schedule"),
    [
        (
            "while (atomic_exchange_explicit(atomics, 1u, RELAXED)) {}"
            "atomic_store_explicit(atomics, 0u, RELAXED);",
            "random",
        ),
        (f"{FIRST} while (!{LOAD}) {{}} {LAST} {ADD}", "forward"),
        (f"{FIRST} {ADD} {LAST} while (!{LOAD}) {{}}", "reverse"),
    ],
    ids=["lock", "waits for a later thread", "waits for an earlier thread"],
)
def test_waiting_is_rejected_even_if_a_fair_scheduler_would_end_it(body, schedule):
    with metalsim.settings(schedule=schedule), stopped("buffer 0: it waits for"):
        probe.run(body, groups=2, threads=64)


def test_a_partial_simd_group_has_inactive_lanes():
    with stopped("inactive lane 8"):
        probe.run("simd_shuffle_down(tid, 1);", threads=40)


def test_unwritten_memory_is_tracked_by_the_byte():
    def write_then_read(count):
        scratch = host.allocate(2)
        probe.set_kernel("((device uchar*)words)[tid] = 1;")
        probe.dispatch(scratch, threads=count)
        probe.set_kernel("words[0] = words[1] + 1;")
        probe.dispatch(scratch, threads=1)
        host.synchronize()
        return scratch.tolist()

    assert write_then_read(8) == [0x01010102, 0x01010101]
    with stopped("reads byte 4 of 8 in buffer 0: nothing has written it"):
        write_then_read(7)


def test_only_an_atomic_may_reach_into_padding_that_the_buffer_has():
    def run(body, buffer_bytes):
        mx.clear_cache()
        buffer = mx.array([1] * buffer_bytes, mx.uint8)
        array = buffer[:5]
        mx.eval(array)
        probe.set_kernel(body)
        probe.dispatch(array, threads=1)
        host.synchronize()
        return buffer.tolist()

    add = "atomic_fetch_add_explicit(atomics + 1, 1u, RELAXED);"
    assert run(add, 8) == [1, 1, 1, 1, 2, 1, 1, 1]
    for body, buffer_bytes in [(add, 7), ("words[1] = 0;", 8)]:
        with pytest.raises(RuntimeError, match=r"byte 4 of 5 .* out of bounds"):
            run(body, buffer_bytes)
