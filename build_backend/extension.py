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

from .targets import ROOT, Target, installed, targets

# The oldest systems that MLX has wheels for.
_MLX_PLATFORMS = {
    "darwin": "macosx_14_0_arm64",
    "linux": f"manylinux_2_35_{platform.machine()}",
}


class BuildForMlx(build_ext):
    """Fills the package's `_builds` folder, which `_core/abi.py` describes."""

    def run(self) -> None:
        packages = ROOT / "python" if self.inplace else Path(self.build_lib).resolve()
        builds = packages / "mlx_scatter64" / "_builds"
        # An earlier build, for another MLX, may be of other sources.
        shutil.rmtree(builds, ignore_errors=True)
        all_targets = targets()
        for target in all_targets:
            work = ROOT / "build" / f"{sysconfig.get_config_var('SOABI')}-{target.mlx}"
            fetched = _fetch(target, work / "fetched") if len(all_targets) > 1 else None
            _compile(target, fetched, work, builds / target.mlx)
        if not self.inplace:
            # A wheel holds its own sdist, to be built again for another MLX. setuptools
            # stores each option as a pair of its origin and its value.
            sdist_options = self.distribution.get_option_dict("sdist")
            sdist_options["dist_dir"] = ("build", str(builds))
            self.run_command("sdist")


def _fetch(target: Target, folder: Path) -> Path:
    """Unpacks the target's MLX and nanobind into `folder`.

    pip is told the platform, because a manylinux container is older than MLX's wheels
    allow.
    """
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-m", "pip", "install", "--no-compile", "--target"]
    command += [str(folder), "--only-binary=:all:"]
    command += ["--platform", _MLX_PLATFORMS[sys.platform], *target.requirements]
    subprocess.run(command, check=True)
    return folder


def _installed_mlx(version: str) -> Path:
    mlx = installed("mlx")
    if mlx and mlx.version == version:
        # An editable MLX is not beside its metadata.
        for parent in [mlx.locate_file(""), *sys.path]:
            if Path(str(parent), "mlx/include").is_dir():
                return Path(str(parent), "mlx")
    sys.exit(
        f"The build needs MLX {version} with its C++ headers, and did not find them. "
        f"Install 'mlx[cpu]=={version}' first."
    )


def _compile(target: Target, fetched: Path | None, work: Path, output: Path) -> None:
    # The extension is three folders below the one that holds MLX.
    origin = "@loader_path" if sys.platform == "darwin" else "$ORIGIN"
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": output,
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        "CMAKE_INSTALL_RPATH": f"{origin}/../../../mlx/lib",
        "Python_EXECUTABLE": sys.executable,
        "MLX_ROOT": fetched / "mlx" if fetched else _installed_mlx(target.mlx),
    }
    environment = {"CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()), **os.environ}
    if fetched:
        # For its nanobind.
        paths = [str(fetched), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(paths)
    configure = ["cmake", "-S", str(ROOT), "-B", str(work)]
    configure += [f"-D{name}={value}" for name, value in options.items()]
    configure += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    for command in (configure, ["cmake", "--build", str(work)]):
        subprocess.run(command, env=environment, check=True)
