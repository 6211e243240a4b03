"""Decides which versions of MLX to build for, and what the result depends on."""

import runpy
import site
import sys
from collections.abc import Callable
from importlib.metadata import Distribution, distributions
from pathlib import Path

from . import nanobind_abi

ROOT = Path(__file__).parents[1]
# Importing it would import the package, which is not built yet.
_RELEASES = runpy.run_path(str(ROOT / "python/mlx_scatter64/_core/releases.py"))
_OLDEST: str = _RELEASES["OLDEST"]
NEWEST: str = _RELEASES["NEWEST"]
untested_notice: Callable[[str], str | None] = _RELEASES["untested_notice"]
# MLX has wheels for a newer Python only from some release on.
_FIRST_WITH_WHEELS = "0.32.4" if sys.version_info >= (3, 15) else _OLDEST
# The installer's --config-settings. setuptools has no way to pass them to setup.py.
SETTINGS: dict[str, str] = {}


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


def installed_mlx(version: str) -> Path:
    mlx = installed("mlx")
    if mlx and mlx.version == version:
        # An editable MLX is not beside its metadata.
        for parent in [mlx.locate_file(""), *sys.path]:
            if Path(str(parent), "mlx/include").is_dir():
                return Path(str(parent), "mlx")
    sys.exit(
        f"The build needs MLX {version} with its C++ headers, and did not find them. "
        f"Install '{mlx_requirement(version)}' first."
    )


def targets() -> list[str]:
    """The versions of MLX to build for."""
    mlx = installed("mlx")
    named = SETTINGS.get("mlx") or (mlx.version if mlx else NEWEST)
    if named == "all":
        tested = _RELEASES["TESTED"]
        return list(tested[tested.index(_FIRST_WITH_WHEELS) :])
    for version in filter(_RELEASES["is_too_old"], named.split(",")):
        sys.exit(
            f"mlx-scatter64 needs MLX {_OLDEST} or later, not {version}. Upgrade MLX "
            "first."
        )
    return named.split(",")


def mlx_requirement(version: str) -> str:
    # The extra is empty on macOS.
    return f"mlx[cpu]=={version}"


def nanobind_requirement(abi: int | None) -> str:
    named = SETTINGS.get("nanobind")
    return f"nanobind=={named}" if named else nanobind_abi.requirement(abi)


def build_requirements() -> list[str]:
    """With pip, the build fetches whatever these leave out."""
    version, *others = targets()
    if others:
        # One environment cannot hold them all.
        return ["pip"]
    mlx = installed("mlx")
    if mlx and mlx.version == version:
        # The user's own MLX may have been built from source, and be on no index.
        abi = nanobind_abi.of_mlx(installed_mlx(version))
        return ["pip", nanobind_requirement(abi)]
    # Until that MLX is here, its nanobind is a guess.
    return ["pip", mlx_requirement(version), nanobind_requirement(nanobind_abi.NEWEST)]


def dependency() -> str:
    """The requirement on MLX. The user's MLX must satisfy it, or it would be replaced.

    So it has no bound, unless the user is known to have no MLX. The import checks the
    version instead.
    """
    user_folders = _hidden_folders()
    if user_folders and not any(distributions(name="mlx", path=user_folders)):
        return f"mlx[cpu]<={NEWEST}"
    # On Linux, the CPU backend would overwrite another one, such as CUDA's.
    has_other_backend = installed("mlx") and not installed("mlx-cpu")
    return "mlx" if has_other_backend else "mlx[cpu]"
