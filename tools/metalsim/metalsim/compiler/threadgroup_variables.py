"""Rewrites the variables that kernels declare in threadgroup memory.

Clang allows no local variable in an address space, so each becomes a reference to
memory that the executor provides. Such a declaration outside a kernel is not rewritten,
so it stays an error, as in Metal.
"""

import itertools
import re

from .entry_points import KERNEL

DECLARATOR = r"(\w+)\s*((?:\[[^\]]*\]\s*)*)"
DECLARATION = re.compile(
    r"\bthreadgroup\s+(?P<type>(?:[\w:]+\s*<[^;=]*>\s*|[\w:]+\s+)+)"
    rf"(?P<names>{DECLARATOR}(?:,\s*{DECLARATOR})*);"
)


def body_end(source: str, begin: int) -> int:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(source, begin):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return len(source)


def rewrite(source: str) -> str:
    numbers = itertools.count()

    def references(declaration: re.Match[str]) -> str:
        element = " ".join(["threadgroup", *declaration["type"].split()])
        names = re.findall(DECLARATOR, " ".join(declaration["names"].split()))
        return "".join(
            f"{element} (&{name}){dimensions} = "
            f'metalsim::variable<{element}{dimensions}, {next(numbers)}>("{name}");'
            for name, dimensions in names
        ) + "\n" * declaration[0].count("\n")

    for kernel in reversed(list(KERNEL.finditer(source))):
        begin, end = kernel.end(), body_end(source, kernel.end())
        body = DECLARATION.sub(references, source[begin:end])
        source = source[:begin] + body + source[end:]
    return source
