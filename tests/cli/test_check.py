"""`python -m mlx_scatter64 check`."""

import platform
import re
import sys

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._cli.check import cases as check_cases
from mlx_scatter64._cli.check import command as check
from programs import python


def test_check_passes_on_the_default_device_without_numpy(tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError")
    simulator = ["-m", "metalsim"] if "metalsim" in sys.modules else []
    # One run of each case is enough, as other tests look for races.
    (tmp_path / "once.py").write_text(
        "import runpy\n"
        "from mlx_scatter64._cli.check import command as check\n"
        "check._SECONDS_OF_REPEATS = 0\n"
        "runpy.run_module('mlx_scatter64', run_name='__main__')\n"
    )
    done = python(*simulator, "once.py", "check", cwd=tmp_path)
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


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("fault", "report"),
    [
        (lose_a_carry, "FAILED: 1 of 37 slots are wrong; slot 3 is "),
        (fail_to_compile, "FAILED: RuntimeError: Unable to build metal library"),
    ],
)
def test_check_reports_a_fault_and_goes_on(monkeypatch, capsys, fault, report):
    add, other, *_ = check_cases.cases()
    selection_type = type(s64.at(mx.zeros(1))[0])
    real_add = selection_type.add

    def faulty_add(*arguments, **options):
        result = real_add(*arguments, **options)
        return fault(result.flatten()) if result.size == 37 else result

    monkeypatch.setattr(selection_type, "add", faulty_add)
    monkeypatch.setattr(check, "cases", lambda: [add, other])
    with mx.stream(mx.cpu):
        assert check.run() == 1
    output = capsys.readouterr().out
    assert report in output
    assert "1 of 2 cases passed" in output
