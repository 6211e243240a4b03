"""Inserts hooks, which are calls to the executor's checks, into a shader's LLVM IR.

This happens before optimisation, so every access that the source makes is checked.
"""

import re

from .clang import CompileError

NON_THREAD_POINTER = r"ptr addrspace\((?P<space>[123])\) (?P<pointer>.+?)"
ALIGNMENT = r", align (?P<alignment>\d+)"
LOAD = re.compile(
    rf"= load (?:volatile )?(?P<type>[^,]+), {NON_THREAD_POINTER}{ALIGNMENT}"
)
STORE = re.compile(
    rf"store (?:volatile )?(?P<type><.*?>|\w+) .+?, {NON_THREAD_POINTER}{ALIGNMENT}"
)
REMAINDER = re.compile(r"= srem (i\d+) ([^,]+), ([^,]+)")
FORBIDDEN_IR = {
    r"\baddrspacecast\b": "a cast cannot change a pointer's address space",
    r"call void @llvm\.mem\S*\.p[123]": "copying a struct between address spaces is "
    "not simulated",
    # Clang would give other values than Metal does.
    r"= bitcast <\d+ x \w+> \S+ to <": "a cast between vectors is not simulated: call "
    "the constructor",
    r"= [fi]cmp \w+ <\d+ x ": "comparing vectors is not simulated",
    r"(?m)^declare [^@]*@(?!llvm\.|metalsim_)": "a function is never defined",
}


def before_access(access: re.Match[str], number: int) -> list[str]:
    space = access["space"]
    size = f"getelementptr ({access['type']}, ptr null, i32 1)"
    return [
        f"%address{number} = "
        f"ptrtoint ptr addrspace({space}) {access['pointer']} to i64",
        f"call void @metalsim_access(i64 %address{number}, "
        f"i64 ptrtoint (ptr {size} to i64), i64 {access['alignment']}, "
        f"i32 {space}, i32 {int(access.re is STORE)})",
    ]


def before_remainder(remainder: re.Match[str], number: int) -> list[str]:
    integer, a, b = remainder.groups()
    return [
        f"%signs{number} = or {integer} {a}, {b}",
        f"%negative{number} = icmp slt {integer} %signs{number}, 0",
        f"call void @metalsim_remainder(i1 zeroext %negative{number})",
    ]


def insert(ir: str) -> str:
    for pattern, message in FORBIDDEN_IR.items():
        if re.search(pattern, ir):
            raise CompileError(message)
    lines = []
    for number, line in enumerate(ir.splitlines()):
        if access := LOAD.search(line) or STORE.search(line):
            lines += before_access(access, number)
        elif remainder := REMAINDER.search(line):
            lines += before_remainder(remainder, number)
        lines.append(line)
    lines.append("declare void @metalsim_access(i64, i64, i64, i32, i32)")
    return "\n".join(lines)
