"""Usage: python -m metalsim.compiler.check ROOT NAMES FILE...

Checks that shader files compile, without generating code. The build runs this, since
a shader is otherwise compiled only when a call needs it. Includes start from ROOT. The
file NAMES has a line for each kernel that must be there, such as `copy<int>`.
"""

import re
import sys
from pathlib import Path

from . import clang, entry_points, language, threadgroup_variables

# The two results are in different address spaces, which plain C++ cannot tell.
CONTROL = """
struct Control { int value; };
Control make_control();
Control choose(bool flag, Control named) { return flag ? make_control() : named; }
"""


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


def check_address_spaces(source: str) -> None:
    clang.check_syntax_as_opencl(source)
    try:
        clang.check_syntax_as_opencl(CONTROL)
    except clang.CompileError as error:
        if "incompatible operand types" in str(error):
            return
        raise
    raise clang.CompileError("Clang accepts the control, so this check finds nothing.")


def check(root: Path, kernels: list[str], files: list[Path]) -> None:
    for file in files:
        check_ascii(root, file)
    includes = "".join(f'#include "{file}"\n' for file in files)
    # Messages name each file from the root, as the includes do.
    source = clang.preprocess(includes, f"-I{root}").replace(f'"{root}/', '"')
    language.check_words(source)
    body, _ = entry_points.split(threadgroup_variables.rewrite(source))
    body = language.as_cxx(body) + '#line 1 "<kernel names>"\n'
    body += "".join(f'static_assert(sizeof(&{name}), "");\n' for name in kernels)
    body += "".join(f"template decltype({k}) {k};\n" for k in kernels if "<" in k)
    clang.check_syntax(body + binding_checks(source))
    check_address_spaces(body)


if __name__ == "__main__":
    root, names, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    try:
        check(root, names.read_text().splitlines(), files)
    except clang.CompileError as error:
        sys.exit(str(error))
