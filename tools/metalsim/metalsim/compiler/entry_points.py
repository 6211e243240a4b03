"""Turns kernels and their attributes into functions that the executor can call."""

import re

from .clang import CompileError

# The attribute is ignored, so the simulator's own limit on a threadgroup still applies.
MAX_THREADS = r"\s*,\s*max_total_threads_per_threadgroup\(\w+\)"
QUALIFIER = rf"(?:\[\[kernel(?:{MAX_THREADS})?\]\]|\bkernel\b)"
KERNEL = re.compile(
    rf"(?P<template>>\s*)?(?P<qualifier>{QUALIFIER})"
    r"\s*void\s+(?P<name>\w+)\s*\((?P<parameters>.*?)\)\s*\{",
    re.DOTALL,
)
INSTANTIATION = re.compile(
    rf'template\s*\[\[\s*host_name\(\s*"(\w+)"\s*\)\]\]\s*{QUALIFIER}'
    r"\s*decltype\((.*?)\)\s*\2\s*;",
    re.DOTALL,
)
# An index is a constant at global scope, such as `3`, `kTarget` or `kFirst + 1`.
ATTRIBUTE = re.compile(
    r"\[\[\s*(?:(buffer|threadgroup)\(([^()\n]+)\)|"
    r"(\w+_(?:in|per)_\w+|thread_execution_width))\s*\]\]"
)


def argument_type(binding: str, index: str, builtin: str) -> str:
    if builtin:
        return f"metalsim::BuiltinArgument<metalsim::{builtin}>"
    return f"metalsim::BoundArgument<{str(binding != 'buffer').lower()}, ({index})>"


def signature(kernel: re.Match[str]) -> str:
    """The C++ type that fills the kernel's arguments. See shader/entry.h."""
    types = [argument_type(*a) for a in ATTRIBUTE.findall(kernel["parameters"])]
    return f"metalsim::Signature<{', '.join(types)}>"


def split(source: str) -> tuple[str, str]:
    """Returns the source without Metal's attributes, and the entry points.

    Each kernel gets two: `run_NAME` runs one thread, and `declare_NAME` reports the
    kernel's arguments.
    """
    kernels = {kernel["name"]: kernel for kernel in KERNEL.finditer(source)}
    functions = [(name, name) for name, k in kernels.items() if not k["template"]]
    entries = '# 1 "<entry points>"\n'
    for host_name, function in functions + INSTANTIATION.findall(source):
        name = function.partition("<")[0].strip()
        if name not in kernels:
            raise CompileError(f"{name} is not a kernel function")
        arguments = signature(kernels[name])
        entries += (
            f'extern "C" void run_{host_name}(const metalsim::ThreadContext& c) '
            f"{{ {arguments}::call({function}, c); }}\n"
            f'extern "C" void declare_{host_name}() '
            f"{{ {arguments}::declare({function}); }}\n"
        )

    source = INSTANTIATION.sub(lambda found: "\n" * found[0].count("\n"), source)
    source = KERNEL.sub(lambda k: k[0].replace(k["qualifier"], "", 1), source)
    return ATTRIBUTE.sub("", source), entries
