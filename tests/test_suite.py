"""The suite's own safeguards."""

import ast
from pathlib import Path

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from programs import python

pytestmark = pytest.mark.cpu_only

TESTS = Path(__file__).parent


def test_the_suite_fails_on_a_mac_without_a_gpu(tmp_path):
    (tmp_path / "headless_mac.py").write_text(
        "import sys, mlx.core as mx, pytest\n"
        "@pytest.hookimpl(tryfirst=True)\n"
        "def pytest_sessionstart():\n"
        "    sys.platform, mx.metal.is_available = 'darwin', lambda: False\n"
    )
    options = ["-p", "headless_mac", "--no-simulator", "--collect-only"]
    done = python("-m", "pytest", *options, __file__, cwd=tmp_path)
    assert done.returncode == 1
    assert "MLX finds no Metal GPU" in done.stdout + done.stderr


def public_names():
    selection = s64.at(mx.zeros(1))[0]
    yield from s64.__all__
    yield from (f"at.{name}" for name in dir(selection) if not name.startswith("_"))
    for module in ("distributed", "keras", "torch_scatter"):
        yield from (f"{module}.{name}" for name in getattr(s64, module).__all__)


def names_in_quick_markers():
    """From the source, because a run may collect only a part of the suite."""
    for path in TESTS.rglob("test_*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(func=ast.Attribute(attr="quick")):
                    yield from map(ast.literal_eval, node.args)


@pytest.mark.quick
def test_every_public_name_has_a_quick_test():
    assert set(names_in_quick_markers()) == set(public_names())
