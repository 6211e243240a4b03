"""Runs the *stock* kernels for a scatter and a sort: those that MLX itself ships.

They are assembled and dispatched as MLX's host code does. They calibrate the simulator,
and are the baseline for instruction counts.
"""

import re
from typing import Any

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
        kernel: str, inputs: list[mx.array], outputs: list[mx.array], *constants: Any
    ) -> None:
        """The arrays come first among its arguments, in this order."""
        name = f"{kernel}_{element}"
        instance = f"{kernel}<{element}, uint, true, {threads}, {per_thread}>"
        host.set_pipeline(
            name,
            f'{source}template [[host_name("{name}")]] [[kernel]] '
            f"decltype({instance}) {instance};",
        )
        is_partition = kernel == "mb_block_partition"
        arrays = outputs + inputs if is_partition else inputs + outputs
        for binding, array in enumerate(arrays):
            is_output = any(array is output for output in outputs)
            (host.set_output_array if is_output else host.set_input_array)(
                array, binding
            )
        for binding, value in enumerate(constants, start=len(arrays)):
            host.set_bytes(value.tobytes(), binding)
        grid = (1, min(blocks + 1, THREADS)) if is_partition else (blocks, threads)
        host.dispatch_threadgroups((grid[0], 1, 1), (grid[1], 1, 1))

    def zeros(length: int, dtype: Any) -> mx.array:
        return mx.array(np.zeros(length, dtype))

    # Each list is its keys and their indices.
    lists = [[zeros(size, np.asarray(keys).dtype), zeros(size, "u4")] for _ in range(2)]
    partitions = zeros(blocks + 1, "u4")
    # The length and stride of the axis, and then no other axes.
    dispatch("mb_block_sort", [keys], lists[0], *np.int32([size, 1, 0, 0]), np.int64(1))
    for level in range(1, (blocks - 1).bit_length() + 1):
        sizes = np.int32([size, 2**level, blocks])
        dispatch("mb_block_partition", lists[0], [partitions], *sizes)
        dispatch("mb_block_merge", [partitions, *lists[0]], lists[1], *sizes)
        lists.reverse()
    host.synchronize()
    return np.array(lists[0][1])
