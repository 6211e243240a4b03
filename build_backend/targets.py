"""Decides which versions of MLX to build for, and what the result depends on."""

import runpy
import site
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
# Importing it would import the package, which is not built yet.
_RELEASES = runpy.run_path(str(ROOT / "python/mlx_scatter64/_core/releases.py"))
_OLDEST, _NEWEST = _RELEASES["OLDEST"], _RELEASES["NEWEST"]
# The installer's --config-settings. setuptools has no way to pass them to setup.py.
SETTINGS: dict[str, str] = {}


class Target(NamedTuple):
    mlx: str
    nanobind: str

    @property
    def requirements(self) -> list[str]:
        # The extra is empty on macOS.
        return [f"mlx[cpu]=={self.mlx}", f"nanobind=={self.nanobind}"]


def _hidden_folders() -> list[str]:
    """The user's packages, if this is a build that pip has isolated.

    pip runs it with the user's own Python, and takes these folders off sys.path. Other
    installers use a new environment, which says nothing of the user's.
    """
    folders = site.getsitepackages()
    if any(folder in sys.path for folder in folders):
        return []
    is_virtual = sys.prefix != sys.base_prefix
    return folders if is_virtual else [site.getusersitepackages(), *folders]


def installed(name: str) -> Distribution | None:
    """Looks among the build's own requirements first, and then among the user's."""
    return next(iter(distributions(name=name, path=sys.path + _hidden_folders())), None)


def _target(version: str) -> Target:
    supported = f"mlx-scatter64 supports MLX {_OLDEST} to {_NEWEST}, not {version}."
    if _RELEASES["is_too_old"](version):
        sys.exit(f"{supported} Upgrade MLX first.")
    nanobind = SETTINGS.get("nanobind") or _RELEASES["nanobind_for"](version)
    if nanobind is None:
        sys.exit(
            f"{supported} To try it anyway, install with "
            f"--config-settings=nanobind={_RELEASES['NANOBIND'][_NEWEST]}, or with "
            "the version of nanobind that this MLX's CMakeLists.txt names. Then run "
            "`python -m mlx_scatter64 check`."
        )
    return Target(version, nanobind)


def targets() -> list[Target]:
    mlx = installed("mlx")
    named = SETTINGS.get("mlx") or (mlx.version if mlx else _NEWEST)
    versions = _RELEASES["NANOBIND"] if named == "all" else named.split(",")
    return [_target(version) for version in versions]


def build_requirements() -> list[str]:
    target, *others = targets()
    if others:
        # One environment cannot hold them all, so the build fetches each itself.
        return ["pip"]
    mlx = installed("mlx")
    if mlx and mlx.version == target.mlx:
        # The user's own MLX may have been built from source, and be on no index.
        return [f"nanobind=={target.nanobind}"]
    return target.requirements


def dependency() -> str:
    """The requirement on MLX. The user's MLX must satisfy it, or it would be replaced.

    So it has no bound, unless the user is known to have no MLX. The import checks the
    version instead.
    """
    user_folders = _hidden_folders()
    if user_folders and not any(distributions(name="mlx", path=user_folders)):
        return f"mlx[cpu]<={_NEWEST}"
    # On Linux, the CPU backend would overwrite another one, such as CUDA's.
    has_other_backend = installed("mlx") and not installed("mlx-cpu")
    return "mlx" if has_other_backend else "mlx[cpu]"
