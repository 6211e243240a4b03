"""The library can be part of a C++ project that has no Python."""

import subprocess
import sysconfig
from importlib.metadata import distribution
from pathlib import Path

import mlx.core as mx
import numpy as np
import pytest

from mlx_scatter64._core.options import checked_options
from mlx_scatter64._dispatch import calls
from mlx_scatter64._ext import Reduction
from pages import ROOT, read


@pytest.mark.cpu_only
def test_the_example_configures_without_python(tmp_path):
    cmake = Path(sysconfig.get_path("scripts"), "cmake")
    if not cmake.exists():
        pytest.skip("needs the cmake package")
    options = [f"-DMLX_ROOT={distribution('mlx').locate_file('mlx')}"]
    options += ["-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", "-S", ROOT / "examples/cpp"]
    subprocess.run([cmake, *options, "-B", tmp_path], check=True)
    assert "nanobind" not in (tmp_path / "CMakeCache.txt").read_text()


@pytest.mark.cpu_only
def test_the_page_shows_the_lines_of_the_example():
    shown = read("docs/reference/cpp.md").split("```cpp\n")[1].split("```")[0]
    example = " ".join(read("examples/cpp/totals.cpp").split())
    assert all(" ".join(line.split()) in example for line in shown.splitlines())


def test_atomics_that_only_cpp_offers(stream):
    # Enough updates for a scan in several pieces.
    odd = np.arange(2**18 if stream == mx.cpu else 3000) * 2 + 1
    index = mx.zeros(odd.size, mx.int32)
    options = checked_options("atomic", stream=stream)
    arguments = mx.array([7], mx.int64), index, odd, options, None
    result, old = calls.atomic(Reduction.MULTIPLY, arguments)
    assert [*old.tolist(), result.item()] == np.cumprod([7, *odd]).tolist()
    with pytest.raises(ValueError, match="Add the negated updates"):
        calls.atomic(Reduction.SUBTRACT, arguments)
