"""The project's own CMake build, for arm64 macOS, against MLX's real macOS wheels."""

import os
import re
import runpy
import sys
import sysconfig

import pytest
from macholib import mach_o
from macholib.MachO import MachO
from macholib.SymbolTable import SymbolTable

from commands import ROOT, attempt, run
from environments import NEWEST, OLDEST

NANOBIND_ABI = runpy.run_path(str(ROOT / "build_backend/nanobind_abi.py"))


def fetch(folder, *requirements, macos=14):
    run(
        *(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder),
        *("--only-binary=:all:", f"--platform=macosx_{macos}_0_arm64", "--no-compile"),
        *requirements,
    )


@pytest.fixture(scope="module", params=[OLDEST, NEWEST], ids=["oldest", "newest"])
def mlx(request):
    """MLX's folder. Its nanobind is beside it."""
    version = request.param
    packages = ROOT / "build" / "macos" / version / "packages"
    if not (packages / "nanobind").exists():
        fetch(packages, f"mlx=={version}", f"mlx-metal=={version}")
        abi = NANOBIND_ABI["of_mlx"](packages / "mlx")
        fetch(packages, NANOBIND_ABI["requirement"](abi))
    return packages / "mlx"


@pytest.fixture(scope="module")
def extension(mlx):
    build = mlx.parents[1] / "build"
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    run(
        *(
            "cmake",
            "-S",
            ROOT,
            "-B",
            build,
            "--toolchain=tools/verify/macos/toolchain.cmake",
        ),
        *(f"-DPython_EXECUTABLE={sys.executable}", f"-DMLX_ROOT={mlx}"),
        "-DMLX_SCATTER64_BUILD_PYTHON_BINDINGS=ON",
        f"-Dnanobind_DIR={mlx.parent}/nanobind/cmake",
        # As MLX's build helper does.
        *("-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON"),
        # Optimising takes most of the time, and can only hide a missing symbol.
        "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -fno-sanitize=undefined -DNDEBUG",
        PATH=path,
    )
    log = run("cmake", "--build", build, "--parallel", str(os.cpu_count()), PATH=path)
    assert not re.findall(r"(?m)^.*/(?:mlx_scatter64|python/src)/.* warning: .*", log)
    (built,) = build.glob("_ext.*")
    return built


def commands_of(binary, kind):
    (header,) = MachO(binary).headers
    return [(body, data) for load, body, data in header.commands if load.cmd == kind]


def symbols(entries):
    return {name.decode() for _, name in entries}


def test_every_source_but_the_stub_backend_is_compiled(extension):
    sources = [*ROOT.glob("mlx_scatter64/**/*.cpp"), *ROOT.glob("python/src/*.cpp")]
    left_out = [
        source.parent.name
        for source in sources
        if not any(extension.parent.glob(f"CMakeFiles/*/{source.relative_to(ROOT)}.o"))
    ]
    assert left_out == ["no_metal"]


def test_it_calls_the_real_metal_backend(extension):
    loads = commands_of(extension, mach_o.LC_LOAD_DYLIB)
    assert b"@rpath/libmlx.dylib" in [name.rstrip(b"\0") for _, name in loads]
    imported = symbols(SymbolTable(MachO(extension)).undefsyms)
    assert any("CommandEncoder21dispatch_threadgroups" in name for name in imported)
    assert b"[[kernel]] void reduce(" in extension.read_bytes()


def test_a_function_that_mlx_does_not_export_would_not_link(mlx, tmp_path):
    (tmp_path / "hidden.cpp").write_text(
        '#include "mlx/backend/gpu/copy.h"\n'
        "using namespace mlx::core;\n"
        "void f(array& a) { copy_gpu(a, a, CopyType::Vector); }\n"
    )
    clang = ROOT / "tools/verify/macos/clang.py", "-mmacosx-version-min=14.0"
    options = "-std=c++20", "-fno-sanitize=undefined", f"-I{mlx}/include"
    run(sys.executable, *clang, *options, "-c", "hidden.cpp", cwd=tmp_path)
    inputs = "hidden.o", mlx / "lib/libmlx.dylib"
    done = attempt(sys.executable, *clang, "-bundle", *inputs, cwd=tmp_path)
    assert re.search(r"undefined symbol: \w*copy_gpu", done.stdout)


def test_it_loads_on_the_oldest_macos_that_mlx_does(extension, mlx):
    ((ours, _),) = commands_of(extension, mach_o.LC_BUILD_VERSION)
    ((theirs, _),) = commands_of(mlx / "lib/libmlx.dylib", mach_o.LC_BUILD_VERSION)
    assert ours.minos == theirs.minos


def test_only_the_module_is_exported(extension):
    exported = symbols(SymbolTable(MachO(extension)).extdefsyms)
    assert {name for name in exported if re.search("PyInit|scatter64", name)} == {
        "_PyInit__ext"
    }


def test_nanobind_can_share_arrays_with_mlx(extension, mlx):
    def abi_tags(binary):
        return re.findall(rb"(?:nanobind|v\d+)_system_\w+", binary.read_bytes())

    (core,) = mlx.glob("core.*.so")
    assert abi_tags(extension) == abi_tags(core) != []


def test_the_class_of_each_distributed_backend_is_in_a_namespace_of_its_name(mlx):
    """`backend_of` relies on that, and JACCL may be only in a build for macOS 26."""
    work = mlx.parents[1]
    if not (work / "macos26").exists():
        fetch(work / "macos26", f"mlx-metal=={work.name}", macos=26)
    library = (work / "macos26/mlx/lib/libmlx.dylib").read_bytes()
    names = re.findall(rb"\0N3mlx4core11distributed(\d[a-z]+)\w*GroupE\0", library)
    assert set(names) >= {b"5jaccl", b"3mpi", b"4ring"}
