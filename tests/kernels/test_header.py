"""`metal_header()` inside `mx.fast.metal_kernel`."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from pages import ROOT
from reference import DTYPES, assert_same, expected, values_for

pytestmark = [pytest.mark.usefixtures("stream"), pytest.mark.gpu_only]

SLOTS, COUNT = 7, 700
METHODS = {
    "add": "add",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "max": "maximum",
    "min": "minimum",
}


def run(source, start, values, groups=3, header=s64.metal_header(), **inputs):  # noqa: B008
    kernel = mx.fast.metal_kernel(
        "with_header", ["values", *inputs], ["out"], source, header=header
    )
    (out,) = kernel(
        inputs=[mx.array(a) for a in (values, *inputs.values())],
        template=[("T", mx.array(values).dtype), ("SLOTS", SLOTS)],
        grid=(len(values), 1, 1),
        threadgroup=(-(-len(values) // groups), 1, 1),
        output_shapes=[(SLOTS,)],
        output_dtypes=[mx.int64],
        init_value=start,
    )
    return out.view(mx.array(values).dtype)


def problem(name, dtype, count=COUNT):
    rng = np.random.default_rng(0)
    # The last slot has no update.
    index = rng.integers(0, SLOTS - 1, count)
    return index, values_for(METHODS[name], rng, count, dtype, count // SLOTS)


def wanted(name, start, index, values):
    x = np.full(SLOTS, start, np.int64).view(values.dtype)
    return expected(METHODS[name], x, index, values)


EACH = "uint i = thread_position_in_grid.x; device T* slot = (device T*)out + index[i];"


@pytest.mark.quick("metal_header", name="add", dtype="int64")
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "start"), [("add", -1), ("and", -1), ("or", 0), ("xor", 0)]
)
@pytest.mark.races
def test_one_dispatch(name, start, dtype):
    index, values = problem(name, dtype)
    source = f"{EACH} scatter64::atomic_{name}(slot, values[i]);"
    assert_same(
        run(source, start, values, index=index), wanted(name, start, index, values)
    )


@pytest.mark.parametrize(
    ("name", "dtype", "start"),
    [
        ("max", "int64", -(2**63)),
        ("max", "uint64", 0),
        ("min", "int64", 2**63 - 2**39),
        ("min", "uint64", -1),
    ],
)
@pytest.mark.races
def test_two_dispatches_as_the_docs_have_them(name, dtype, start):
    index, values = problem(name, dtype)
    call = f"{EACH} scatter64::atomic_{name}"
    first = run(f"{call}_high(slot, values[i]);", start, values, index=index)
    second = run(
        f"{call}_low(slot, values[i], first[index[i]]);",
        0 if name == "max" else -1, values, index=index, first=first,
    )  # fmt: skip
    found = first | second if name == "max" else first & second
    assert_same(found, wanted(name, start, index, values))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", METHODS)
@pytest.mark.races
def test_in_place_in_threadgroup_memory(name, dtype):
    index, values = problem(name, dtype, 128)
    barrier = "threadgroup_barrier(mem_flags::mem_threadgroup);"
    call, arguments = f"scatter64::atomic_{name}", "slots + index[i], values[i]"
    passes = f"""
        {call}_high({arguments}); {barrier}
        T settled = slots[index[i]]; {barrier}
        {call}_low({arguments}, settled);"""
    source = f"""
        threadgroup T slots[SLOTS];
        uint i = thread_position_in_grid.x;
        if (i < SLOTS) slots[i] = values[i];
        {barrier}
        {passes if name in ("max", "min") else f"{call}({arguments});"}
        {barrier}
        if (i < SLOTS) out[i] = long(slots[i]);"""
    found = run(source, None, values, groups=1, index=index)
    assert_same(found, expected(METHODS[name], values[:SLOTS], index, values))


def test_the_header_clashes_with_no_user_name_and_can_be_included_twice():
    own = "#define RELAXED 3\nstruct Ascending {}; long low_word() { return 3; }\n"
    header = s64.metal_header() * 2 + own
    found = run(
        "scatter64::atomic_add(out, low_word());", 0, np.int64([0] * 9), header=header
    )
    assert found.tolist() == [27, 0, 0, 0, 0, 0, 0]


def test_pairs_of_words_beside_other_atomic_outputs():
    source = """
        scatter64::atomic_add(reinterpret_cast<device long*>(words), -(1l << 31));
        atomic_fetch_add_explicit(count, 1.0f, memory_order_relaxed);"""
    words, count = mx.fast.metal_kernel(
        "mixed", [], ["words", "count"], source, s64.metal_header(), atomic_outputs=True
    )(
        inputs=[], grid=(99, 1, 1), threadgroup=(32, 1, 1), init_value=0,
        output_shapes=[(2,), (1,)], output_dtypes=[mx.uint32, mx.float32],
    )  # fmt: skip
    assert (words.view(mx.int64).item(), count.item()) == (-99 * 2**31, 99)


def test_the_header_is_the_text_that_our_kernels_are_built_from():
    assert s64.metal_header() == (ROOT / "kernels/core/pair_atomics.metal").read_text()
