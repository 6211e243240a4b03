"""Runs the *stock* scatter kernel: the one that MLX itself ships.

It is assembled and dispatched as MLX's host code does. It calibrates the simulator,
and is the baseline for instruction counts.
"""

import re

import mlx.core as mx
import numpy as np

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
