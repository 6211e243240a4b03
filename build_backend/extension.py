"""Runs CMake once for each version of MLX."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools.command.build_ext import build_ext

from . import nanobind_abi, targets
from .targets import ROOT

# The oldest systems that MLX has wheels for.
_MLX_PLATFORMS = {
    "darwin": "macosx_14_0_arm64",
    "linux": f"manylinux_2_35_{platform.machine()}",
}
_USE_TESTED = (
    "Upgrade mlx-scatter64, or install "
    f"'{targets.mlx_requirement(targets.NEWEST)}', which it has been tested with."
)


class BuildForMlx(build_ext):
    """Fills the package's `_builds` folder, which `_core/abi.py` describes."""

    def run(self) -> None:
        packages = ROOT / "python" if self.inplace else Path(self.build_lib).resolve()
        builds = packages / "mlx_scatter64" / "_builds"
        # An earlier build, for another MLX, may be of other sources.
        shutil.rmtree(builds, ignore_errors=True)
        versions = targets.targets()
        for version in versions:
            work = ROOT / "build" / f"{sysconfig.get_config_var('SOABI')}-{version}"
            if len(versions) > 1:
                mlx = _fetch(targets.mlx_requirement(version), work / "mlx") / "mlx"
            else:
                mlx = targets.installed_mlx(version)
            nanobind = _nanobind_for(mlx, version, work / "nanobind")
            try:
                _compile(mlx, nanobind, work, builds / version)
            except subprocess.CalledProcessError:
                sys.exit(_after_failed_compile(version))
            if notice := targets.untested_notice(version):
                print(notice, file=sys.stderr)
        if not self.inplace:
            # A wheel holds its own sdist, to be built again for another MLX. setuptools
            # stores each option as a pair of its origin and its value.
            sdist_options = self.distribution.get_option_dict("sdist")
            sdist_options["dist_dir"] = ("build", str(builds))
            self.run_command("sdist")


def _fetch(requirement: str, folder: Path) -> Path:
    """pip is told the platform, as a manylinux container is older than MLX allows."""
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-m", "pip", "install", "--no-compile", "--target"]
    command += [str(folder), "--only-binary=:all:"]
    command += ["--platform", _MLX_PLATFORMS[sys.platform], requirement]
    subprocess.run(command, check=True)
    return folder


def _nanobind_for(mlx: Path, version: str, spare_folder: Path) -> Path:
    """The folder of a nanobind with MLX's ABI: the installed one, or one it fetches."""
    abi = nanobind_abi.of_mlx(mlx)
    if abi is None:
        sys.exit(
            f"MLX {version} has no tag that says which nanobind built it. {_USE_TESTED}"
        )
    if own := targets.installed("nanobind"):
        folder = Path(str(own.locate_file("nanobind")))
        if nanobind_abi.of_nanobind(folder) == abi:
            return folder
    requirement = targets.nanobind_requirement(abi)
    folder = _fetch(requirement, spare_folder) / "nanobind"
    if (found := nanobind_abi.of_nanobind(folder)) != abi:
        sys.exit(
            f"MLX {version} has version {abi} of nanobind's ABI, but '{requirement}' "
            f"has version {found}. Pass --config-settings=nanobind=<release>, with the "
            f"release that MLX's CMakeLists.txt names.\n{_USE_TESTED}"
        )
    return folder


def _after_failed_compile(version: str) -> str:
    problem = (
        f"mlx-scatter64 did not compile for MLX {version}: see the errors above. It "
        "needs a C++20 compiler, which on a Mac `xcode-select --install` provides."
    )
    if not targets.untested_notice(version):
        return problem
    return (
        f"{problem} If you have one, this untested MLX has probably changed its C++ "
        f"interface. {_USE_TESTED}"
    )


def _compile(mlx: Path, nanobind: Path, work: Path, output: Path) -> None:
    # The extension is three folders below the one that holds MLX.
    origin = "@loader_path" if sys.platform == "darwin" else "$ORIGIN"
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": output,
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        "CMAKE_INSTALL_RPATH": f"{origin}/../../../mlx/lib",
        "MLX_SCATTER64_BUILD_PYTHON_BINDINGS": "ON",
        "Python_EXECUTABLE": sys.executable,
        "MLX_ROOT": mlx,
        "nanobind_DIR": nanobind / "cmake",
    }
    environment = {"CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()), **os.environ}
    configure = ["cmake", "-S", str(ROOT), "-B", str(work)]
    configure += [f"-D{name}={value}" for name, value in options.items()]
    configure += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    for command in (configure, ["cmake", "--build", str(work)]):
        subprocess.run(command, env=environment, check=True)
