"""Small kernels for the simulator's own tests, and host code to run them.

A test gives only the body of a kernel, which can use these names:

    words    buffer 0, as `device uint*`
    atomics  the same buffer, as `device atomic_uint*`
    shared   four words of threadgroup memory
    group    the threadgroup's position in the grid
    tid      the thread's index in its threadgroup
"""

import zlib

import mlx.core as mx

from metalsim import _host as host

BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"


def kernel(body, *arguments, before=""):
    """Returns a kernel's name and source. `before` goes at program scope."""
    name = f"probe_{zlib.crc32(repr((body, arguments, before)).encode()):08x}"
    source = f"""#include <metal_stdlib>
    using namespace metal;
    #define RELAXED memory_order_relaxed
    {before}
    [[kernel]] void {name}(
        device uint* words [[buffer(0)]],
        threadgroup uint* shared [[threadgroup(0)]],
        {"".join(f"{argument}," for argument in arguments)}
        uint3 group [[threadgroup_position_in_grid]],
        uint tid [[thread_index_in_threadgroup]]) {{
      __attribute__((unused)) auto atomics = (device atomic_uint*)words;
      {body}
    }}
    """
    return name, source


def set_kernel(body, *arguments, before=""):
    """Compiles a kernel, and makes it the current pipeline."""
    host.set_pipeline(*kernel(body, *arguments, before=before))


def array(words):
    return mx.array(words, mx.uint32)


def dispatch(words, groups=1, threads=32):
    host.set_output_array(words, 0)
    host.set_threadgroup_memory_length(16, 0)
    host.dispatch_threadgroups((groups, 1, 1), (threads, 1, 1))


def run(body, words=(0, 0, 0, 0), before="", **sizes):
    """Runs a kernel with `words` in buffer 0, and returns that buffer."""
    buffer = array(words)
    set_kernel(body, before=before)
    dispatch(buffer, **sizes)
    host.synchronize()
    return buffer.tolist()


def copy_from_buffer_1(words, index, before):
    """Binds `words` as buffer 1, and reads them through `[[buffer(index)]]`."""
    source, target = array(words), array([0] * len(words))
    argument = f"const device uint* source [[buffer({index})]]"
    set_kernel("words[tid] = source[tid];", argument, before=before)
    host.set_input_array(source, 1)
    dispatch(target, threads=len(words))
    host.synchronize()
    return target.tolist()
