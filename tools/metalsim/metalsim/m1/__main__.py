"""Usage: python -m metalsim.m1 KERNEL < SOURCE.

Prints the path of the kernel's listing, or the compiler's errors with a non-zero
status. The simulator calls it as it does `metalsim.compiler`.
"""

import sys
import tempfile
from pathlib import Path

from ..compiler import clang
from ..compiler.cache import digest
from . import compiler, toolchain


def cached_listing(source: str, kernel: str) -> Path:
    key = f"{toolchain.mesa_version()} {kernel} {source}".encode()
    cache = toolchain.FOLDER / "listings"
    path = cache / f"{digest(key, Path(__file__).parent)}.txt"
    if not path.exists():
        cache.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            draft = Path(folder, path.name)
            draft.write_text(compiler.listing(source, kernel))
            draft.replace(path)
    return path


if __name__ == "__main__":
    try:
        print(cached_listing(sys.stdin.read(), sys.argv[1]), end="")
    except (clang.CompileError, RuntimeError) as error:
        sys.exit(str(error))
