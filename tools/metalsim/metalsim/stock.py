"""Runs the *stock* kernels for a scatter and a sort: those that MLX itself ships.

They are assembled and dispatched as MLX's host code does. They calibrate the simulator,
and are the baseline for instruction counts.
"""

import re

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from . import _host as host  # type: ignore[attr-defined]
from .mlx_sources import include_folder, inlined

TYPES = {"int32": "int32_t", "float32": "float", "int64": "int64_t", "uint64": "ulong"}
OPS = {"add": "Sum", "multiply": "Prod", "maximum": "Max", "minimum": "Min", "set": ""}
THREADS = 1024


def set_kernel(method: str, dtype: str, rows_per_thread: int = 1) -> None:
    """Compiles and selects it. One row per thread is MLX's contiguous variant."""
    source = inlined("utils.h", "reduce_utils.h", "indexing/scatter.h")
    templates = include_folder() / "mlx/backend/metal/jit/indexing.h"
    [template] = re.findall(
        r'(?s)scatter_kernels = R"\((.*?)\)";', templates.read_text("utf-8")
    )
    source += template.format(
        f"{dtype}_{method}",
        TYPES[dtype],
        "int32_t",
        f"{OPS[method]}<{TYPES[dtype]}>" if OPS[method] else "None",
        1,
        "const device int32_t* idx0 [[buffer(20)]],",
        "idx0",
        "true" if rows_per_thread == 1 else "false",
        rows_per_thread,
        "int",
    )
    host.set_pipeline(re.findall(r"\[\[kernel\]\] void (\w+)", source)[-1], source)


def scatter(
    method: str,
    out: mx.array,
    index: mx.array,
    updates: mx.array,
    rows_per_thread: int = 1,
) -> None:
    """Updates `out` in place. The pipeline must allow THREADS threads."""
    set_kernel(method, str(out.dtype).rpartition(".")[2], rows_per_thread)
    host.set_input_array(updates, 1)
    host.set_output_array(out, 2)
    host.set_input_array(index, 20)
    count, width = index.size, updates.size // index.size
    # The kernel's arguments 3 to 15: the shapes, strides and sizes of the updates, the
    # output and the index.
    constants = [
        *(("i4", [count, 1, width]), ("i8", [width, width, 1]), ("u8", 3)),
        ("u8", width),
        *(("i4", [len(out), width]), ("i8", [width, 1]), ("u8", 2), ("i4", [0])),
        *(("i4", [count]), ("i8", [1]), ("?", [True]), ("i4", 1)),
        ("u8", count),
    ]
    for binding, (dtype, value) in enumerate(constants, start=3):
        host.set_bytes(np.array(value, dtype).tobytes(), binding)
    group_width = min(1 << width.bit_length() - 1, 32)
    host.dispatch_threads(
        (width, -(-count // rows_per_thread), 1),
        (group_width, THREADS // group_width, 1),
    )
    host.synchronize()


def argsort(keys: mx.array) -> NDArray[np.uint32]:
    """MLX's merge sort of a vector that fills several blocks, without its last copy."""
    size, element = len(keys), TYPES[str(keys.dtype).rpartition(".")[2]]
    threads, per_thread = (256 if keys.itemsize > 4 else 512), 4
    blocks = -(-size // (threads * per_thread))
    # Clang cannot construct the constant for complex keys, which is not used here.
    source = re.sub(
        r"(?s)template <>\s*struct Init<complex64_t>.*?};",
        "",
        inlined("utils.h", "sort.h"),
    )

    def dispatch(
        kernel: str,
        groups: int,
        width: int,
        written: range,
        *arguments: mx.array | np.integer,
    ) -> None:
        """`written` has the bindings of its outputs."""
        name = f"{kernel}_{element}"
        instance = f"{kernel}<{element}, uint, true, {threads}, {per_thread}>"
        host.set_pipeline(
            name,
            f'{source}template [[host_name("{name}")]] [[kernel]] '
            f"decltype({instance}) {instance};",
        )
        for binding, value in enumerate(arguments):
            if not isinstance(value, mx.array):
                host.set_bytes(value.tobytes(), binding)
            elif binding in written:
                host.set_output_array(value, binding)
            else:
                host.set_input_array(value, binding)
        host.dispatch_threadgroups((groups, 1, 1), (width, 1, 1))

    # Each list is its keys and their indices.
    source_list, target_list = (
        [mx.array(np.zeros_like(keys)), mx.array(np.zeros(size, "u4"))]
        for _ in range(2)
    )
    partitions = mx.array(np.zeros(blocks + 1, "u4"))
    # The length and the stride of the axis, and then no other axes.
    axes = *np.array([size, 1, 0, 0], "i4"), np.int64(1)
    dispatch("mb_block_sort", blocks, threads, range(1, 3), keys, *source_list, *axes)
    for level in range(1, (blocks - 1).bit_length() + 1):
        inputs, sizes = (
            (partitions, *source_list),
            np.array([size, 2**level, blocks], "i4"),
        )
        dispatch(
            "mb_block_partition", 1, min(blocks + 1, THREADS), range(1), *inputs, *sizes
        )
        dispatch(
            "mb_block_merge",
            blocks,
            threads,
            range(3, 5),
            *inputs,
            *target_list,
            *sizes,
        )
        source_list, target_list = target_list, source_list
    host.synchronize()
    return np.array(source_list[1])
