"""MLX's own Metal headers, read from the installed wheel without importing it."""

import re
from pathlib import Path

KERNELS = "mlx/backend/metal/kernels"
# This header calls private functions of Apple's compiler. Only bfloat math needs it.
SKIPPED_HEADER = f"{KERNELS}/bf16_math.h"


def include_folder() -> Path:
    # Not at the top, as it would double the start-up time of each shader's compiler.
    import importlib.metadata

    return Path(str(importlib.metadata.distribution("mlx").locate_file("mlx/include")))


def inlined(*headers: str) -> str:
    """The text of `headers`, with their includes expanded.

    Comments are removed, because their copyright signs are not ASCII.
    """
    folder, seen = include_folder(), {SKIPPED_HEADER}

    def text_of(header: str) -> str:
        if header in seen:
            return ""
        seen.add(header)
        text = re.sub(r"//.*|#pragma once", "", (folder / header).read_text("utf-8"))
        return re.sub(r'#include "(.*)"', lambda found: text_of(found[1]), text) + "\n"

    return "".join(text_of(f"{KERNELS}/{header}") for header in headers)


def preamble() -> str:
    """What MLX puts before the source of a custom kernel.

    It resets the line number, so that errors match the source `verbose=True` prints.
    """
    allow_unused = '#pragma clang diagnostic ignored "-Wunused"'
    return f'{inlined("utils.h")}{allow_unused}\n#line 1 "metal_kernel"\n'
