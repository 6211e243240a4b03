"""Usage: python -m metalsim.compiler CACHE_FOLDER < SOURCE.

Prints the library's path, or the compiler's errors with a non-zero status. It runs as
a separate process because its caller, deep inside `mx.eval`, must not wait for the GIL.
"""

import fcntl
import sys
import tempfile
from pathlib import Path

from . import clang, entry_points, hooks, language, threadgroup_variables
from .cache import digest


def compile_library(source: str, library: Path) -> None:
    expanded = clang.preprocess(source, "-include", "undefined_behavior.h")
    language.check_words(expanded)
    body, entries = entry_points.split(threadgroup_variables.rewrite(expanded))
    body = language.as_cxx(body)
    ir = clang.unoptimised_ir(body + entries)
    # Checking the syntax tree is the slowest step. Its result is the same for every
    # specialisation of one source, so a marker file remembers that it passed.
    checked = library.with_name(f"{digest(body.encode())}.checked")
    if not checked.exists():
        language.check_declarations(clang.syntax_tree(body))
        checked.touch()
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        clang.link(hooks.insert(ir), Path(folder)).replace(library)


def cached_library(source: bytes, cache: Path) -> Path:
    if not source.isascii():
        raise clang.CompileError("the source is not ASCII, which is how MLX decodes it")
    library = cache / f"{digest(source)}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # The ranks of one program all ask at once, and one can compile for the rest.
        with library.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not library.exists():
                compile_library(source.decode(), library)
    return library


if __name__ == "__main__":
    try:
        print(
            cached_library(sys.stdin.buffer.read(), Path(sys.argv[1]).resolve()), end=""
        )
    except clang.CompileError as error:
        sys.exit(str(error))
