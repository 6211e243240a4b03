"""Compiles Metal source to a listing of M1 machine code: clang, llvm-spirv, then Mesa.

The source has already passed metalsim.compiler, so nothing here checks the language.
"""

import re
import sys
import tempfile
from pathlib import Path

from ..compiler import clang, entry_points, language, threadgroup_variables
from . import toolchain

INCLUDE = Path(__file__).resolve().parent / "include"
CLANG = [
    *(str(toolchain.LLVM / "bin/clang"), "-no-canonical-prefixes", "-fintegrated-cc1"),
    *("--target=spir64", *clang.LANGUAGE, "-std=c++17", "-w"),
]
# SPIR-V has no bfloat. Defined as double it still parses, and llvm_ir rejects its use.
KEYWORDS = [*clang.KEYWORDS, "-Dthread=", "-Ubfloat", "-Dbfloat=double"]
OPTIMISE = [
    *("-O2", "-fconvergent-functions", "-fno-strict-aliasing", "-fno-math-errno"),
    *("-fno-vectorize", "-fno-slp-vectorize", "-fno-jump-tables"),
    *("-mllvm", "-inline-threshold=100000"),
]
# Without nopromote, Mesa moves some immediates to registers whose values it does not
# print.
MESA_OPTIONS = "shaderdb,shaders,nopromote"
INSTRUCTION = re.compile(r"(?m)^ *([0-9a-f]+): [0-9a-f]+ +(.*)")


def llvm_ir(source: str, kernel: str) -> str:
    expanded = toolchain.run(
        *(*CLANG, *clang.PREDEFINED, "-E", "-P", "-"),
        text=re.sub(r"#\s*include\s*<.*>", "", source),
    )
    body, entries = entry_points.split(threadgroup_variables.rewrite(expanded))
    # As static functions, the simulator's entry points leave no second copy.
    entries = entries.replace('extern "C"', "static")
    folders = [INCLUDE, clang.SHADER, clang.SHADER / "include"]
    ir = toolchain.run(
        *(*CLANG, *KEYWORDS, *OPTIMISE, *(f"-I{folder}" for folder in folders)),
        *("-include", "entry.h", "-S", "-emit-llvm", "-o", "-", "-"),
        text=f"{language.as_cxx(body)}{entries}metalsim_entry(run_{kernel})\n",
    )
    if re.search(r"\bdouble\b", ir):
        raise clang.CompileError("bfloat cannot be compiled for the M1")
    if re.search(r"(?m)^@.* addrspace\(2\) constant", ir):
        raise clang.CompileError("a table of constants cannot be run as M1 code")
    # llvm-spirv turns some loop hints into invalid SPIR-V. Clang has applied them.
    ir = re.sub(r", !llvm\.loop !\d+", "", ir)
    return ir.replace("spir_func void @entry(", "spir_kernel void @entry(")


def run_mesa(spirv: Path, options: str) -> str:
    return toolchain.run(
        *("--preload", toolchain.LIBRARIES / "libasahi_noop_drm_shim.so"),
        *(sys.executable, "-I", Path(__file__).with_name("opencl.py"), spirv),
        OCL_ICD_VENDORS=str(toolchain.ROOT / "etc/OpenCL/vendors"),
        RUSTICL_ENABLE="asahi",
        MESA_SHADER_CACHE_DISABLE="true",
        AGX_MESA_DEBUG=options,
    )


def mesa_log(ir: str, folder: Path) -> str:
    bitcode, spirv = folder / "kernel.bc", folder / "kernel.spv"
    # llvm-spirv writes an invalid phi where two cases of a switch share a block.
    has_repeated_phi = re.search(r"phi .*(\[ [^]]* \]).*\1", ir)
    passes = f"-passes={'lower-switch' if has_repeated_phi else 'verify'}"
    toolchain.run(toolchain.LLVM / "bin/opt", passes, "-o", bitcode, text=ir)
    translator = toolchain.ROOT / f"usr/bin/llvm-spirv-{toolchain.LLVM_VERSION}"
    toolchain.run(translator, "--spirv-max-version=1.5", bitcode, "-o", spirv)
    try:
        return run_mesa(spirv, MESA_OPTIONS)
    except clang.CompileError as error:
        # In a few kernels that spill, Mesa allocates registers that it cannot encode.
        # With no preamble to hoist constants into, it allocates others.
        if "Packing assertion failed" not in str(error):
            raise
        return run_mesa(spirv, f"{MESA_OPTIONS},nopreamble")


def listing(source: str, kernel: str) -> str:
    """Mesa's statistics, then the main program and the preamble that runs before it.

    Each instruction is on a line, after its address. src/m1/program.cpp parses this.
    """
    with tempfile.TemporaryDirectory() as folder:
        log = mesa_log(llvm_ir(source, kernel), Path(folder))
    # Mesa builds a general variant, and then one for a grid that starts at zero.
    last = log[log.rindex("shader: MESA_SHADER_COMPUTE") :]
    statistics = re.findall(r"shader: (\d+ instrs.*)", last)[-1]
    variable_bytes = re.search(r"(?m)^shared_size: (\d+)", last)
    lines = [f"{variable_bytes[1] if variable_bytes else 0} bytes of variables"]
    for address, text in INSTRUCTION.findall(last):
        # $ and ^ are hints for the register cache.
        lines.append(f"{address} {' '.join(re.sub(r'[$^]', '', text).split())}")
    return "\n".join([statistics, *lines, ""])
