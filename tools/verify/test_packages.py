"""Each way to install gives a working package, and leaves the user's MLX in place."""

import re
import shlex
import shutil
import sys
import tarfile
import zipfile

import pytest

from commands import ROOT, attempt, run
from environments import NEWEST, OLDEST, Environment

# A release between the two that the wheel is built for.
BETWEEN = "0.31.2"
TOO_OLD = "0.29.4"


def mlx(version):
    return f"mlx[cpu]=={version}"


@pytest.fixture(scope="module")
def sdist():
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    run(sys.executable, "-m", "build", "--sdist", ROOT, cwd=ROOT / "tools")
    (built,) = ROOT.glob("dist/*.tar.gz")
    return built


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    """Built from the sdist as cibuildwheel builds it, but for only two releases."""
    folder = tmp_path_factory.mktemp("sdist")
    shutil.unpack_archive(sdist, folder)
    options = ["--wheel", f"-Cmlx={OLDEST},{NEWEST}", "--outdir", sdist.parent]
    run(sys.executable, "-m", "build", *options, *folder.iterdir(), cwd=folder)
    (built,) = sdist.parent.glob("*.whl")
    return built


def import_error(environment):
    program = "import mlx_scatter64"
    done = attempt(environment.python, "-c", program, cwd=environment.folder)
    return done.stdout.partition("\nImportError: ")[2]


def run_last_line(error, environment):
    run(*shlex.split(error.strip().splitlines()[-1]), cwd=environment.folder)


def test_the_sdist_takes_the_newest_mlx_if_there_is_none(sdist, tmp_path):
    environment = Environment(tmp_path, "--no-cache-dir", sdist)
    environment.assert_it_works(NEWEST)
    frozen = environment.run("-m", "pip", "freeze")
    installed = set(re.findall(r"(?m)^([\w-]+)(?:==| @ )", frozen))
    assert installed - {"mlx-cpu", "mlx-metal"} == {"mlx", "mlx-scatter64"}
    # So that a release which is newer still would not be chosen.
    program = "import importlib.metadata as m; print(m.requires('mlx-scatter64')[0])"
    assert environment.run("-c", program).strip() == f"mlx[cpu]<={NEWEST}"


def test_a_git_url_builds_for_the_installed_mlx(tmp_path):
    environment = Environment(tmp_path, mlx(OLDEST))
    # Unlike the other tests, this installs the last commit.
    environment.install(f"git+{ROOT.as_uri()}")
    environment.assert_it_works(OLDEST)


def test_the_wheel_follows_a_change_of_mlx(wheel, tmp_path):
    environment = Environment(tmp_path, mlx(OLDEST))
    environment.install(wheel)
    environment.assert_it_works(OLDEST)
    environment.install(mlx(NEWEST))
    environment.assert_it_works(NEWEST)

    environment.install(mlx(BETWEEN))
    error = import_error(environment)
    assert f"built for MLX {OLDEST}, {NEWEST}, but MLX {BETWEEN} is installed" in error
    run_last_line(error, environment)
    environment.assert_it_works(BETWEEN)


def test_under_uv_the_error_gives_a_command_for_uv(wheel, tmp_path, monkeypatch):
    environment = Environment(tmp_path, mlx(BETWEEN), "uv")
    environment.run("-m", "uv", "pip", "install", wheel)
    environment.run("-m", "pip", "uninstall", "--yes", "pip")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    run_last_line(import_error(environment), environment)
    environment.assert_it_works(BETWEEN)


def test_an_mlx_that_is_too_old_is_kept_and_explained(sdist, wheel, tmp_path):
    environment = Environment(tmp_path, mlx(TOO_OLD))
    with pytest.raises(RuntimeError, match=f"{OLDEST} or later, not {TOO_OLD}"):
        environment.install("--no-cache-dir", sdist)
    environment.install(wheel)
    assert environment.mlx_version() == TOO_OLD
    run_last_line(import_error(environment), environment)
    environment.assert_it_works(NEWEST)


def test_a_release_that_is_not_in_the_table(sdist, tmp_path):
    shutil.unpack_archive(sdist, tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    table = source / "python/mlx_scatter64/_core/releases.py"
    table.write_text(table.read_text().replace(f'    "{NEWEST}",\n', ""))
    environment = Environment(tmp_path / "venv", mlx(NEWEST))
    log = environment.run("-m", "pip", "install", "--verbose", "--no-compile", source)
    notice = f"has not been tested with MLX {NEWEST}. To test it, run `python -m"
    assert notice in log
    assert environment.run("-c", "import mlx_scatter64").count(notice) == 1
    environment.assert_it_works(NEWEST)


def test_what_the_packages_hold(sdist, wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (metadata,) = (archive.read(n) for n in names if n.endswith("METADATA"))
    with tarfile.open(sdist) as archive:
        sources = archive.getnames()
    assert {"mlx_scatter64/py.typed", "mlx_scatter64/_ext.pyi"} <= set(names)
    assert b"\nRequires-Dist: mlx[cpu]\n" in metadata
    assert not [name for name in names if not name.startswith("mlx_scatter64")]
    assert not [name for name in names + sources if re.search("metalsim|tests", name)]
    assert not [name for name in sources if re.search(r"\.so$|_builds", name)]
