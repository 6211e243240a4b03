"""Builds with setuptools, for the MLX that the user has. See docs/dev/build.md.

These are the hooks that installers call. They differ from those of setuptools in
asking for the right MLX and nanobind, which cannot be known in advance.
"""

import shutil
from collections.abc import Mapping

from setuptools import build_meta
from setuptools.build_meta import (
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

from . import targets

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def get_requires_for_build_wheel(
    config_settings: Mapping[str, str] | None = None,
) -> list[str]:
    targets.SETTINGS.update(config_settings or {})
    return targets.build_requirements()


get_requires_for_build_editable = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    targets.SETTINGS.update(config_settings or {})
    # setuptools would pack whatever an earlier build left there.
    for folder in targets.ROOT.glob("build/lib.*"):
        shutil.rmtree(folder)
    return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str,
    config_settings: Mapping[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    targets.SETTINGS.update(config_settings or {})
    return build_meta.build_editable(
        wheel_directory, config_settings, metadata_directory
    )
