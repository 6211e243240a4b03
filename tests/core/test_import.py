"""An import that cannot work says why, and what to run."""

import re
import shutil
from pathlib import Path

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from programs import python

pytestmark = pytest.mark.cpu_only


def test_importing_beside_another_mlx():
    program = "import mlx.core as mx; mx.__version__ = '9.8.7'; import mlx_scatter64"
    error = python("-c", program).stderr.splitlines()[-1]
    assert error.startswith(
        f"ImportError: mlx_scatter64 was built for MLX {mx.__version__}, but MLX 9.8.7"
    )
    assert "pip install --force-reinstall --no-deps --no-build-isolation ." in error


def test_importing_a_copy_that_was_never_built(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.txt")
    shutil.copytree(Path(s64.__file__).parent, tmp_path / s64.__name__, ignore=built)
    error = python("-c", "import mlx_scatter64", cwd=tmp_path).stderr.splitlines()[-1]
    assert re.match("ImportError: .* has not been built.*pip install", error)
