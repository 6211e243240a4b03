"""Each way to install gives a working package, away from the checkout."""

import importlib.metadata
import re
import shutil
import sys
import tarfile
import zipfile

import pytest

from commands import ROOT, attempt, run

VERSION = importlib.metadata.version("mlx")
# A real earlier release, whose C++ ABI differs.
OTHER_VERSION = "0.32.4"


@pytest.fixture(scope="module")
def packages():
    """The wheel is built from the sdist. Both stay in dist/."""
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    run(sys.executable, "-m", "build", "--outdir", dist, ROOT, cwd=ROOT / "tools")
    (sdist,), (wheel,) = dist.glob("*.tar.gz"), dist.glob("*.whl")
    # Unlike the other two, this installs the last commit.
    return {"sdist": sdist, "wheel": wheel, "git": f"git+{ROOT.as_uri()}"}


class Environment:
    def __init__(self, folder):
        run(sys.executable, "-m", "venv", folder)
        self.folder = folder
        self.python = folder / "bin" / "python"

    def run(self, *arguments, cwd=None):
        return run(self.python, *arguments, cwd=cwd or self.folder)

    def pip(self, *arguments, cwd=None):
        return self.run("-m", "pip", *arguments, cwd=cwd)

    def assert_it_works(self):
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        example = re.search(r"(?s)```python\n(.*?)```", readme)[1]
        assert self.run("-c", example).strip() == example.rpartition("# ")[2].strip()
        report = self.run("-m", "mlx_scatter64", "check")
        assert re.search(r"\n(\d+) of \1 cases are exact", report)


@pytest.mark.parametrize("kind", ["sdist", "wheel", "git"])
def test_a_fresh_install_runs_the_example_and_check(kind, packages, tmp_path):
    environment = Environment(tmp_path)
    environment.pip("install", "--no-cache-dir", packages[kind])
    environment.assert_it_works()
    installed = set(re.findall(r"(?m)^([\w-]+)(?:==| @ )", environment.pip("freeze")))
    assert installed - {"mlx-cpu", "mlx-metal"} == {"mlx", "mlx-scatter64"}


def test_what_the_packages_hold(packages):
    with zipfile.ZipFile(packages["wheel"]) as wheel:
        names = wheel.namelist()
        (metadata,) = (wheel.read(n).decode() for n in names if n.endswith("METADATA"))
    with tarfile.open(packages["sdist"]) as sdist:
        sources = sdist.getnames()
    assert {"mlx_scatter64/py.typed", "mlx_scatter64/_ext.pyi"} <= set(names)
    assert f"Requires-Dist: mlx=={VERSION};" in metadata
    assert not [name for name in names if not name.startswith("mlx_scatter64")]
    assert not [name for name in names + sources if re.search("metalsim|tests", name)]
    assert not [name for name in sources if re.search(r"\.so$|_mlx_version", name)]


def test_another_mlx_is_refused_until_the_named_command_is_run(packages, tmp_path):
    environment = Environment(tmp_path / "environment")
    environment.pip("install", packages["wheel"])
    backend = "[cpu]" if sys.platform == "linux" else ""
    environment.pip("install", f"mlx{backend}=={OTHER_VERSION}")
    error = attempt(environment.python, "-c", "import mlx_scatter64", cwd=tmp_path)
    assert (
        f"ImportError: mlx_scatter64 was built for MLX {VERSION}, "
        f"but MLX {OTHER_VERSION} is installed" in error.stdout
    )

    run("git", "clone", ROOT, tmp_path / "clone")
    environment.pip("install", "setuptools>=77", "cmake", "nanobind==3.1.0")
    rebuild = re.search("rebuild with `pip (.*)`", error.stdout)[1]
    environment.pip(*rebuild.split(), cwd=tmp_path / "clone")
    environment.assert_it_works()
