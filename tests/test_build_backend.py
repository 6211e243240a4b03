"""How the build chooses its nanobind, and what it says when it cannot go on."""

import importlib
import subprocess
from pathlib import Path

import mlx.core as mx
import pytest

from pages import ROOT

pytest.importorskip("setuptools.command.build_ext")
pytestmark = pytest.mark.cpu_only

MLX = Path(mx.__file__).parent


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    importlib.import_module("build_backend.extension")
    return importlib.import_module("build_backend")


def mlx_with(tag, folder):
    (folder / "core.cpython-311-darwin.so").write_bytes(b"\0%s_%s\0" + tag + b"\0")
    return folder


@pytest.fixture
def index(backend, monkeypatch):
    """Stands in for pip. The latest nanobind there has version 23 of the ABI."""
    abis = {"nanobind": 23, "nanobind==2.15.0": 21, "nanobind==9.0": 24}

    def fetch(requirement, folder):
        (folder / "nanobind/src").mkdir(parents=True)
        definition = f"#  define NB_INTERNALS_VERSION {abis[requirement]}"
        (folder / "nanobind/src/nb_abi.h").write_text(definition)
        return folder

    monkeypatch.setattr(backend.extension, "_fetch", fetch)
    monkeypatch.setattr(backend.targets, "installed", lambda _: None)


def test_the_installed_mlx_has_the_tag_of_our_own_build(backend):
    from mlx_scatter64 import _ext

    abi = backend.nanobind_abi.of_mlx(MLX)
    assert abi in backend.nanobind_abi.RELEASES
    binary = Path(_ext.__file__).read_bytes()
    assert b"v%d_system_" % abi in binary or b"_v%d\0" % abi in binary


@pytest.mark.parametrize(
    ("tag", "settings", "abi"),
    [
        (b"v21_system_libcpp_abi1", {}, 21),
        (b"nanobind_system_libcpp_abi1_a1_v23", {}, 23),
        (b"nanobind_system_libcpp_abi1_a1_v24", {"nanobind": "9.0"}, 24),
    ],
)
def test_the_tag_chooses_the_nanobind(
    backend, index, monkeypatch, tmp_path, tag, settings, abi
):
    monkeypatch.setattr(backend.targets, "SETTINGS", settings)
    mlx = mlx_with(tag, tmp_path)
    chosen = backend.extension._nanobind_for(mlx, "9.8.7", tmp_path / "spare")
    assert backend.nanobind_abi.of_nanobind(chosen) == abi


@pytest.mark.parametrize(
    ("tag", "message"),
    [
        (b"nanobind_system_libcpp_abi1_a1_v24", "24 of .*--config-settings=nanobind="),
        (b"pybind", "MLX 9.8.7 has no tag"),
    ],
)
def test_an_unknown_tag(backend, index, tmp_path, tag, message):
    mlx = mlx_with(tag, tmp_path)
    with pytest.raises(SystemExit, match=rf"(?s){message}.*install 'mlx\[cpu\]=="):
        backend.extension._nanobind_for(mlx, "9.8.7", tmp_path / "spare")


@pytest.mark.parametrize(("version", "is_tested"), [("0.31.2", True), ("9.8.7", False)])
def test_a_failed_compile(backend, monkeypatch, tmp_path, version, is_tested):
    from setuptools import Distribution

    def fail(*_):
        raise subprocess.CalledProcessError(2, "cmake")

    monkeypatch.setattr(backend.targets, "SETTINGS", {"mlx": version})
    monkeypatch.setattr(backend.targets, "installed_mlx", lambda _: MLX)
    monkeypatch.setattr(backend.extension, "_nanobind_for", lambda *_: tmp_path)
    monkeypatch.setattr(backend.extension, "_compile", fail)
    command = backend.extension.BuildForMlx(Distribution())
    command.build_lib = tmp_path
    with pytest.raises(SystemExit, match=f"not compile for MLX {version}") as raised:
        command.run()
    assert "C++20 compiler" in str(raised.value)
    assert ("install 'mlx[cpu]==" in str(raised.value)) != is_tested
