"""One rank of test_ranks.py. Its arguments are a folder, and names such as `safety.x`.

A *scenario* is a function that every rank runs, with the group as its argument.
"""

import importlib
import sys
from pathlib import Path

import mlx.core as mx

if __name__ == "__main__":
    group = mx.distributed.init(strict=True, backend="ring")
    folder, device, *names = sys.argv[1:]
    mx.set_default_device(getattr(mx, device))
    for name in names:
        module, function = name.split(".")
        getattr(importlib.import_module(module), function)(group)
        Path(folder, f"{name} passed on {group.rank()}").touch()
