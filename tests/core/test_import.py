"""An import that cannot work says why, and what to run."""

import os
import shlex
import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._core.releases import NEWEST
from mlx_versions import needs_mlx
from programs import python

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def package(tmp_path):
    """A copy that has not been built, in a folder whose name needs quoting."""
    copy = tmp_path / "my clone" / "python" / s64.__name__
    unbuilt = shutil.ignore_patterns("_builds", "*.so")
    return shutil.copytree(Path(s64.__file__).parent, copy, ignore=unbuilt)


def import_error(package, version):
    """The message, and the words of its last command."""
    program = (
        f"import mlx.core as mx; mx.__version__ = '{version}'; import {s64.__name__}"
    )
    error = python("-c", program, cwd=package.parent).stderr
    message = error.partition("\nImportError: ")[2].strip()
    return message, shlex.split(message.splitlines()[-1])


def test_a_clone_that_was_never_built(package):
    message, command = import_error(package, "0.31.2")
    assert "has not been built" in message
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert command[-2:] == ["--editable", str(package.parents[1])]


@pytest.mark.parametrize(
    ("installer", "program"), [("pip", sys.executable), ("uv", "uv")]
)
def test_a_wheel_for_another_mlx(package, installer, program):
    (package / "_builds/0.32.5").mkdir(parents=True)
    sdist = package / "_builds/mlx_scatter64-0.1.0.tar.gz"
    sdist.touch()
    record = package.with_name("mlx_scatter64-0.1.0.dist-info")
    record.mkdir()
    (record / "INSTALLER").write_text(f"{installer}\n")
    message, command = import_error(package, "0.31.2")
    assert "was built for MLX 0.32.5, but MLX 0.31.2 is installed" in message
    assert command[0] == program
    assert command[-2:] == ["--config-settings=mlx=0.31.2", str(sdist)]


def test_a_build_that_does_not_load(package):
    build = package / "_builds" / mx.__version__
    build.mkdir(parents=True)
    (build / f"_ext{EXTENSION_SUFFIXES[0]}").write_text("not a library")
    message, command = import_error(package, mx.__version__)
    assert f"build for MLX {mx.__version__} does not load" in message
    assert f"--config-settings=mlx={mx.__version__}" in command


def test_an_mlx_that_is_too_old(package):
    message, command = import_error(package, "0.9.1")
    assert "but MLX 0.9.1 is installed. Upgrade MLX" in message
    assert command[-1].startswith("mlx[cpu]==")


@needs_mlx(NEWEST, "has all that a newer one would")
def test_an_mlx_that_is_newer_than_any_known(package):
    _, command = import_error(package, "9.8.7")
    assert "--config-settings=mlx=9.8.7" in command

    shutil.copytree(
        Path(s64.__file__).with_name("_builds") / mx.__version__,
        package / "_builds/9.8.7",
    )
    program = "import mlx.core as mx; mx.__version__ = '9.8.7'; import mlx_scatter64"
    done = python("-c", program, cwd=package.parent)
    assert done.returncode == 0, done.stderr
    (line,) = done.stderr.splitlines()
    assert "not been tested with MLX 9.8.7. To test it, run `python -m" in line


def test_the_seed_of_the_hash_is_new_unless_python_fixes_its_own():
    program = "from mlx_scatter64 import _ext; print(_ext.set_hash_seed(0))"

    def seeds(setting):
        env = os.environ | {"PYTHONHASHSEED": setting}
        return {int(python("-c", program, env=env).stdout) for _ in range(2)}

    assert (len(seeds("random")), len(seeds("7"))) == (2, 1)
