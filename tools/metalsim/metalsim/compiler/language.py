"""Rejects the C++ that clang accepts and Metal 3.1 does not.

Sections are those of the Metal Shading Language Specification, version 4.1.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .clang import SHADER_PREFIX, CompileError

ADDRESS_SPACE = r"\b(?:device|constant|threadgroup|thread)\b"

# Each pattern's first group is the offending text.
FORBIDDEN_WORDS = {
    # Section 2.1.
    r"\b(double|long\s+(?:(?:unsigned|signed|int)\s+)*long|\d\w*(?:ll|LL)[uU]?)\b": (
        "is not supported in Metal"
    ),
    # Section 1.5.4.
    r"\b(goto|new|virtual|try|throw|typeid|dynamic_cast|register|thread_local)\b": (
        "is not supported in Metal"
    ),
    r"\b(delete)\b(?!\s*;)": "is not supported in Metal",
    r"\b(std)\s*::": "is the C++ standard library, which Metal does not have",
    # Sections 1.5.4, 4 and 5.1.
    r"\b(vertex|fragment|object_data|ray_data|threadgroup_imageblock)\b": (
        "is a reserved word"
    ),
    r"\b(main)\s*\(": "is a reserved word",
    r"\b(kernel)\b(?!\s*(?:\]\]|,\s*max_total_|void\b|decltype\b))": (
        "is a reserved word"
    ),
    r"\b(half|bfloat)\s*=": "is a reserved word",
    rf"\b(?!const\b)\w+[\s*&]+({ADDRESS_SPACE})\s*[=;,)\[]": "is a reserved word",
    # These would bypass the simulator's library, and so its checks.
    r"\b((?:metalsim|__(?:builtin|atomic|sync|c11|asm|int128))\w*|_Atomic|asm)\b": (
        "is not part of Metal"
    ),
}

# Metal that clang cannot parse, and the C++ to use instead.
REWRITES = {
    r"(\)\s*(?:const\s+)?)thread(?=\s*[{:;])": r"\1",
    # Member functions for other address spaces stay overloads, but cannot be called.
    r"(\)\s*(?:const\s+)?)(device|constant|threadgroup)(?=\s*[{:;])": (
        r'\1__attribute__((enable_if(!"\2", "not simulated")))'
    ),
    # An array parameter is a pointer.
    rf"({ADDRESS_SPACE}[\w ]+ )(\w+)\[\w*\](?=\s*[,)])": r"\1*\2",
    r"\b(\d+\.\d*)h\b": r"\1f16",
    # A vector's constructor.
    r"\b((?:float|half|u?int)[234])\s*\(": r"metalsim::construct<\1>(",
    r"(?m)^#pragma METAL internals.*": "",
}

FORBIDDEN_NODES = {
    "LambdaExpr": "a lambda needs Metal 3.2",
    "CXXNoexceptExpr": "the noexcept operator is not supported in Metal",
    **dict.fromkeys(
        ("public", "protected", "private"), "derived classes are not supported in Metal"
    ),
}
# Nodes whose first quoted text is a type that the source spells out.
TYPED_NODES = re.compile(
    r"(Var|ParmVar|Field|Typedef|TypeAlias|Function|CXXMethod|CXXConversion)Decl"
    r"|(CStyle|CXXStatic|CXXReinterpret|CXXConst)CastExpr"
)
QUALIFIER = re.compile(
    rf"{ADDRESS_SPACE}|__unaligned|__attribute__\(\(address_space\(\d\)\)\)"
)
# Clang puts a space after a binary operator, and none after a declarator.
DECLARATOR = re.compile(r"\*(?! )|&&?(?![ &])")
# The lookbehind keeps the search from starting again at each letter of a word.
LOCATION = re.compile(r"(<[a-z ]+>|(?<![^\s<>:'])[^\s<>:']+):(\d+):\d+")
IMPLICIT = re.compile(r" implicit(_instantiation)?( |$)")


class Node(NamedTuple):
    """A line of clang's syntax tree."""

    location: str
    kind: str
    text: str
    ancestors: list[str]


def check_words(preprocessed: str) -> None:
    parts = re.split(r'^# (\d+) "(.*)".*\n', preprocessed, flags=re.MULTILINE)
    for line, file, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if file.startswith(SHADER_PREFIX):
            continue
        text = re.sub(r'"(?:\\.|[^"\\\n])*"', '""', text)
        for pattern, message in FORBIDDEN_WORDS.items():
            if found := re.search(pattern, text):
                number = int(line) + text.count("\n", 0, found.start(1))
                raise CompileError(f"{file}:{number}: '{found[1]}' {message}")


def as_cxx(source: str) -> str:
    for pattern, replacement in REWRITES.items():
        source = re.sub(pattern, replacement, source)
    return source


def source_nodes(tree: str) -> Iterator[Node]:
    """The nodes written in the source, without implicit ones or template instances."""
    file = line = ""
    ancestors: list[str] = []
    implicit_depth = None
    for row in tree.splitlines():
        text = row.lstrip("|`- ")
        depth = (len(row) - len(text)) // 2
        # Clang omits the file or the line if it is the same as in the last location.
        for name, number in LOCATION.findall(text.partition("'")[0]):
            file, line = file if name == "line" else name, number
        ancestors[depth:] = [text]
        if implicit_depth is not None and depth > implicit_depth:
            continue
        is_implicit = IMPLICIT.search(text)
        implicit_depth = depth if is_implicit else None
        if not is_implicit:
            kind = text.partition(" ")[0]
            yield Node(f"{file}:{line}", kind, text, ancestors[:depth])


def error_in(node: Node) -> str | None:
    if node.kind in FORBIDDEN_NODES:
        return FORBIDDEN_NODES[node.kind]
    if not TYPED_NODES.fullmatch(node.kind):
        return None
    if not (quoted := re.search(r"'(.*?)'(?::'.*?')?", node.text)):
        return None
    # Section 4. A function's parameters are nodes of their own.
    declared = QUALIFIER.sub("@", quoted[1]).partition("(")[0]
    if len(DECLARATOR.findall(declared)) > declared.count("@"):
        return f"the pointer or reference in '{quoted[1]}' has no address space"
    if node.kind != "VarDecl":
        return None
    if any(row.startswith("DeclStmt") for row in node.ancestors):
        is_static = " static" in node.text
        return "a variable in a function cannot be static" if is_static else None
    if not re.search(r"\bconstant\b|address_space\(2\)", quoted[0]):
        return "a variable at program scope must be in the constant address space"
    return None


def check_declarations(tree: str) -> None:
    for node in source_nodes(tree):
        if not node.location.startswith(SHADER_PREFIX) and (error := error_in(node)):
            raise CompileError(f"{node.location}: {error}")
