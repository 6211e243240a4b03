"""The library can be part of a C++ project that has no Python."""

import subprocess
import sysconfig
from importlib.metadata import distribution
from pathlib import Path

import pytest

from pages import ROOT, read

pytestmark = pytest.mark.cpu_only


def test_the_example_configures_without_python(tmp_path):
    cmake = Path(sysconfig.get_path("scripts"), "cmake")
    if not cmake.exists():
        pytest.skip("needs the cmake package")
    options = [f"-DMLX_ROOT={distribution('mlx').locate_file('mlx')}"]
    options += ["-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", "-S", ROOT / "examples/cpp"]
    subprocess.run([cmake, *options, "-B", tmp_path], check=True)
    assert "nanobind" not in (tmp_path / "CMakeCache.txt").read_text()


def test_the_page_shows_the_lines_of_the_example():
    shown = read("docs/reference/cpp.md").split("```cpp\n")[1].split("```")[0]
    example = " ".join(read("examples/cpp/totals.cpp").split())
    assert all(" ".join(line.split()) in example for line in shown.splitlines())
