"""The count of a Mac's cores, compiled against a stand-in for its `sysctlbyname`."""

import subprocess

import pytest

from pages import ROOT

pytestmark = pytest.mark.cpu_only

SYSCTL = """
#include <cstdlib>
#include <cstring>

// Each setting is an environment variable.
inline int sysctlbyname(const char* name, void* value, size_t* size, void*, size_t) {
  const char* text = std::getenv(name);
  if (text && *size == sizeof(int)) *static_cast<int*>(value) = std::atoi(text);
  else if (text) std::strncpy(static_cast<char*>(value), text, *size);
  return text ? 0 : -1;
}
"""
MAIN = """
#include "mlx_scatter64/backend/cpu/runtime/cores.cpp"
int main() { return mlx_scatter64::cpu::core_count(); }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cores")
    (folder / "sys").mkdir()
    (folder / "sys/sysctl.h").write_text(SYSCTL)
    (folder / "main.cpp").write_text(MAIN)
    options = ["-std=c++17", "-D__APPLE__", f"-I{folder}", f"-I{ROOT}"]
    subprocess.run(["c++", *options, "main.cpp"], cwd=folder, check=True)
    return folder / "a.out"


@pytest.mark.parametrize(
    ("levels", "wanted"),
    [
        pytest.param({"Performance": 8, "Efficiency": 2}, 8, id="M1 Pro"),
        pytest.param({"Super": 4, "Efficiency": 6}, 4, id="M5"),
        pytest.param({"Super": 6, "Performance": 12}, 18, id="M5 Max"),
        pytest.param({"Super": 2, "Performance": 4, "Efficiency": 6}, 6, id="three"),
        pytest.param({"Standard": 3}, 3, id="one"),
    ],
)
def test_every_level_counts_but_the_efficiency_cores(program, levels, wanted):
    settings = {"hw.nperflevels": str(len(levels))}
    for number, (name, count) in enumerate(levels.items()):
        settings[f"hw.perflevel{number}.name"] = name
        settings[f"hw.perflevel{number}.logicalcpu"] = str(count)
    assert subprocess.run([program], env=settings).returncode == wanted
