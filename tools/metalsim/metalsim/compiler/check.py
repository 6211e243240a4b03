"""Usage: python -m metalsim.compiler.check ROOT FILE...

Checks that shader files compile, without generating code. The build runs this, since
a shader is otherwise compiled only when a call needs it. Includes start from ROOT.

The files are compiled together, and no kernel template is instantiated. So an error
that depends on a template's arguments is still found only at run time.
"""

import re
import sys
from pathlib import Path

from . import clang, entry_points, language, threadgroup_variables


def check_ascii(root: Path, file: Path) -> None:
    for number, line in enumerate(file.read_bytes().splitlines(), start=1):
        if not line.isascii():
            location = f"{file.relative_to(root)}:{number}"
            raise clang.CompileError(f"{location}: the source is not ASCII")


def line_directive(preprocessed: str, offset: int) -> str:
    """Makes clang report the next line as the file and line that `offset` is in."""
    *_, marker = re.finditer(r'(?m)^# (\d+) (".*").*\n', preprocessed[:offset])
    line = int(marker[1]) + preprocessed.count("\n", marker.end(), offset)
    return f"#line {line} {marker[2]}\n"


def binding_checks(preprocessed: str) -> str:
    """Instantiates each kernel's Signature, which checks its buffer numbers."""
    return "".join(
        line_directive(preprocessed, kernel.start("name"))
        + f'static_assert(sizeof({entry_points.signature(kernel)}), "");\n'
        for kernel in entry_points.KERNEL.finditer(preprocessed)
    )


def check(root: Path, files: list[Path]) -> None:
    for file in files:
        check_ascii(root, file)
    includes = "".join(f'#include "{file}"\n' for file in files)
    # Messages name each file from the root, as the includes do.
    source = clang.preprocess(includes, f"-I{root}").replace(f'"{root}/', '"')
    language.check_words(source)
    body, _ = entry_points.split(threadgroup_variables.rewrite(source))
    clang.check_syntax(language.as_cxx(body) + binding_checks(source))


if __name__ == "__main__":
    root, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    try:
        check(root, files)
    except clang.CompileError as error:
        sys.exit(str(error))
