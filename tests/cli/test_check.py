"""What someone meets first on a new machine: the import, and `check`."""

import platform
import re
import shutil
import sys
from pathlib import Path

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._cli import check, check_cases
from mlx_scatter64._ops import at
from programs import python

ROOT = Path(__file__).parents[2]


def test_check_passes_on_the_default_device_without_numpy(tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError")
    simulator = ["-m", "metalsim"] if "metalsim" in sys.modules else []
    done = python(*simulator, "-m", "mlx_scatter64", "check", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    count = len(list(check_cases.cases()))
    assert len(re.findall(rf"(?m)^\[ *\d+/{count}\] .* ok$", done.stdout)) == count
    device = mx.default_device()
    chip = mx.device_info(device)["device_name"]
    for fact in (mx.__version__, platform.python_version(), str(device), chip):
        assert fact in done.stdout
    assert ("no Metal kernel was checked" in done.stdout) == (device == mx.cpu)


def lose_a_carry(result):
    result[3] -= 2**32
    return result


def fail_to_compile(result):
    raise RuntimeError("Unable to build metal library")


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        (lose_a_carry, "FAILED: 1 of 37 slots are wrong; slot 3 is "),
        (fail_to_compile, "FAILED: RuntimeError: Unable to build metal library"),
    ],
)
def test_check_reports_a_fault_and_goes_on(monkeypatch, capsys, fault, report):
    add, other, *_ = check_cases.cases()
    real = at.canonical_call

    def faulty(op, reduction, operand, *rest):
        result = real(op, reduction, operand, *rest)
        return fault(result) if operand.size == 37 else result

    monkeypatch.setattr(at, "canonical_call", faulty)
    monkeypatch.setattr(check, "cases", lambda: [add, other])
    with mx.stream(mx.cpu):
        assert check.run() == 1
    output = capsys.readouterr().out
    assert report in output
    assert "1 of 2 cases are exact" in output


@pytest.mark.parametrize("arguments", [[], ["chekc"], ["check", "now"]])
def test_a_wrong_command_gets_the_usage(arguments):
    done = python("-m", "mlx_scatter64", *arguments)
    assert done.returncode == 2
    assert "usage: python -m mlx_scatter64" in done.stderr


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


def test_the_suite_fails_on_a_mac_without_a_gpu(tmp_path):
    (tmp_path / "headless_mac.py").write_text(
        "import sys, mlx.core as mx, pytest\n"
        "@pytest.hookimpl(tryfirst=True)\n"
        "def pytest_sessionstart():\n"
        "    sys.platform, mx.metal.is_available = 'darwin', lambda: False\n"
    )
    options = ["-p", "headless_mac", "--no-simulator", "--collect-only"]
    done = python("-m", "pytest", *options, ROOT / "tests", cwd=tmp_path)
    assert done.returncode == 1
    assert "MLX finds no Metal GPU" in done.stdout + done.stderr
