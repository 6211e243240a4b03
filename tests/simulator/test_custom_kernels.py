"""`mx.fast.metal_kernel` runs in the simulator, under all of its rules."""

import mlx.core as mx
import numpy as np
import pytest

import metalsim
from programs import python

BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"
RAMP = mx.arange(16, dtype=mx.float32)


def run(
    body,
    x=RAMP,
    size=16,
    dtype=mx.float32,
    grid=(16, 1, 1),
    group=(16, 1, 1),
    init_value=None,
    **options,
):
    source = f"uint i = thread_position_in_grid.x; {body}"
    kernel = mx.fast.metal_kernel("probe", ["x"], ["out"], source, **options)
    (out,) = kernel(
        inputs=[x], grid=grid, threadgroup=group, init_value=init_value,
        output_shapes=[(size,)], output_dtypes=[dtype],
    )  # fmt: skip
    return out.tolist()


def test_inputs_of_any_layout():
    x = RAMP.reshape(4, 4).T[::-1]
    wanted = x.flatten().tolist()
    assert run("out[i] = x[i];", x) == wanted
    strided = "out[i] = x[elem_to_loc<long>(i, x_shape, x_strides, x_ndim)];"
    assert run(strided, x, ensure_row_contiguous=False) == wanted
    assert run("out[i] = x;", mx.array(2.5)) == [2.5] * 16


def test_several_atomic_outputs_that_start_from_a_value():
    source = """
      atomic_fetch_add_explicit(up, T(STEP), memory_order_relaxed);
      atomic_fetch_sub_explicit(down, DOWN ? 1.5f : 0.0f, memory_order_relaxed);"""
    kernel = mx.fast.metal_kernel(
        "both", [], ["up", "down"], source, atomic_outputs=True
    )
    with metalsim.counters() as c:
        up, down = kernel(
            inputs=[], template=[("T", mx.int32), ("STEP", 2), ("DOWN", True)],
            grid=(10, 1, 1), threadgroup=(64, 1, 1), init_value=7,
            output_shapes=[(2,), (1,)], output_dtypes=[mx.int32, mx.float32],
        )  # fmt: skip
        assert (up.tolist(), down.tolist()) == ([27, 7], [-8])
    assert (c.dispatches, c.device_atomics) == (1, 20)


def test_the_built_in_arguments_of_a_partial_threadgroup():
    wanted = {
        "thread_position_in_threadgroup.x": 11,
        "thread_position_in_threadgroup.y": 2,
        "threadgroup_position_in_grid.x": 1,
        "threadgroups_per_grid.x": 2,
        "threads_per_grid.x": 42,
        "threads_per_threadgroup.x": 12,
        "dispatch_threads_per_threadgroup.x": 30,
        "thread_index_in_threadgroup": 35,
        "thread_index_in_simdgroup": 3,
        "simdgroup_index_in_threadgroup": 1,
        "simdgroups_per_threadgroup": 2,
        "dispatch_simdgroups_per_threadgroup": 3,
        "threads_per_simdgroup": 32,
        "thread_execution_width": 32,
    }
    stores = "".join(f"out[{n}] = {name};" for n, name in enumerate(wanted))
    body = f"if (i == 41 && thread_position_in_grid.y == 2) {{ {stores} }}"
    results = run(
        body, size=len(wanted), dtype=mx.uint32, grid=(42, 3, 1), group=(30, 3, 1)
    )
    assert dict(zip(wanted, results, strict=True)) == wanted


def test_math_matches_numpy():
    x = np.float32(0.7)
    same = "abs ceil cos cosh exp exp2 floor log log2 log10 rint round sin sinh sqrt"
    same += " tan tanh trunc"
    wanted = {f"{name}(v)": getattr(np, name)(x) for name in same.split()}
    wanted |= {
        f"a{name}(v)": getattr(np, f"arc{name}")(x) for name in ("cos", "sin", "tan")
    }
    wanted |= {
        "fast::rsqrt(v)": x**-0.5,
        "precise::pow(v, 3.0f)": x**3,
        "fmod(-2.0f, v)": np.fmod(-2, x),
        "copysign(v, -1.0f)": -x,
        "fma(v, 2.0f, 1.0f)": 2 * x + 1,
        "clamp(v, 1.0f, 2.0f) + min(v, NAN)": 1 + x,
        "round(2.5f) - rint(2.5f) + abs(-3)": 4,
        "exp(half(v))": np.exp(np.float16(x)),
        "dot(float4(float2(v), 1, 2u), sqrt(float4(int4(4))))": 4 * x + 6,
    }
    body = "float v = x;" + "".join(f"out[{n}] = {e};" for n, e in enumerate(wanted))
    results = run(body, mx.array(x), len(wanted), grid=(1, 1, 1))
    assert dict(zip(wanted, results, strict=True)) == pytest.approx(wanted, rel=1e-6)


def test_simd_functions():
    body = """if (i > 1)
      out[i] = simd_prefix_exclusive_sum(half(1)) + simd_broadcast(x[i], 9);"""
    assert run(body, init_value=0) == [0, 0, *range(9, 23)]


def test_each_threadgroup_has_its_own_variables():
    body = f"""
      threadgroup float rows[2][4],
          first;
      uint j = thread_index_in_threadgroup;
      threadgroup float* row = rows[1];
      row[j] = x[i];
      if (j == 0) first = x[i];
      {BARRIER}
      out[i] = rows[1][3 - j] + 100 * first;"""
    wanted = [101 * (i // 4 * 4) + 3 - i % 4 for i in range(16)]
    assert run(body, group=(4, 1, 1)) == wanted


WRONG_KERNELS = [
    ("out[i + 1] = 0;", "writes byte 64 of 64 in buffer 1: out of bounds"),
    ("out[i] = x[int(i) - 1];", "reads byte -4 of 64 in buffer 0"),
    ("out[i] += 1;", "nothing has written it"),
    ("out[0] = x[i];", "races with a plain write"),
    ("threadgroup float t[16]; out[i] = t[i];", "in t: nothing has written it"),
    ("threadgroup float t; t = 1; out[i] = t;", "in t: it races"),
    (
        "threadgroup float t[4]; threadgroup float* p = t; p[i] = 1;",
        "in t: out of bounds",
    ),
    ("threadgroup float a[8000], b[193]; a[i] = b[i];", "declares b: 32772 bytes"),
    ("\n\nout[i] = double(i);", r"metal_kernel:7: 'double' is not supported"),
    ("out[i] = ((float2)int2(1)).x;", "cast between vectors is not simulated"),
    ("out[i] = (int2(i) > 0).x;", "comparing vectors is not simulated"),
    ("out[i] = float4(1, 2).x;", "one for each component"),
]


@pytest.mark.parametrize(("body", "message"), WRONG_KERNELS)
def test_wrong_kernels(body, message):
    with pytest.raises(RuntimeError, match=message):
        run(body)


def test_only_a_kernel_can_declare_threadgroup_memory():
    with pytest.raises(RuntimeError, match="address space"):
        run(
            "out[i] = f();",
            header="float f() { threadgroup float t[2]; return t[0]; }\n",
        )


def test_the_limit_on_threads_can_be_raised(tmp_path):
    with pytest.raises(ValueError, match=r"1024 threads.*--max-threads"):
        run("out[i] = 1;", group=(1024, 1, 1))
    (tmp_path / "wide.py").write_text(
        "import mlx.core as mx\n"
        "kernel = mx.fast.metal_kernel('k', [], ['y'], 'y[0] = 5;')\n"
        "print(kernel(inputs=[], output_shapes=[()], output_dtypes=[mx.int8],\n"
        "    grid=(1, 1, 1), threadgroup=(1024, 1, 1))[0].item())"
    )
    done = python("-m", "metalsim", "--max-threads", "1024", tmp_path / "wide.py")
    assert done.stdout == "5\n", done.stderr
