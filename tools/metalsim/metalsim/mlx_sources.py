"""MLX's own Metal headers, read from the installed wheel without importing it."""

import importlib.metadata
import re
from pathlib import Path

KERNELS = "mlx/backend/metal/kernels"
# It calls the private built-in functions of Apple's compiler, for bfloat alone.
LEFT_OUT = f"{KERNELS}/bf16_math.h"


def include_folder() -> Path:
    return Path(str(importlib.metadata.distribution("mlx").locate_file("mlx/include")))


def inlined(*headers: str) -> str:
    """With no comments, whose copyright signs are not ASCII."""
    folder, seen = include_folder(), {LEFT_OUT}

    def text_of(header: str) -> str:
        if header in seen:
            return ""
        seen.add(header)
        text = re.sub(r"//.*|#pragma once", "", (folder / header).read_text("utf-8"))
        return re.sub(r'#include "(.*)"', lambda found: text_of(found[1]), text) + "\n"

    return "".join(text_of(f"{KERNELS}/{header}") for header in headers)


def preamble() -> str:
    """For a custom kernel. Its lines count as those that `verbose=True` prints."""
    tolerant = '#pragma clang diagnostic ignored "-Wunused"'
    return f'{inlined("utils.h")}{tolerant}\n#line 1 "metal_kernel"\n'
