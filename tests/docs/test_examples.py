"""The demo and the documented examples run, and say what is true."""

import doctest
import itertools
import os
import re
import runpy
import sys
from pathlib import Path

import mlx.core as mx
import pytest

from mlx_scatter64._ops import at, atomics, bincount, onnx
from mlx_scatter64._patch.mlx import install
from pages import ROOT, check_printed
from reference import ALL_DTYPES, UFUNCS, call

MATCH = "All results match NumPy bit for bit."


@pytest.fixture
def demo(stream, monkeypatch, capsys):
    def run(folder):
        monkeypatch.setattr(sys, "argv", ["demo", str(folder)])
        runpy.run_path(str(ROOT / "examples/directory_stats.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_totals_past_32_bits(demo, stream, tmp_path):
    for name, time in [("a.bin", 1_700_000_000), ("b.BIN", 1_800_000_000)]:
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 2**31 + 1)
        os.utime(tmp_path / name, (time, time))
    output = demo(tmp_path)
    assert re.search(r"\.bin +2 +4,294,967,298 +1800000000000000000 ", output)
    assert "1 of 1 byte totals do not fit: 4294967298 becomes 2" in output
    assert ("Stock MLX refuses" in output) == (stream == mx.gpu)
    assert MATCH in output


def test_an_empty_folder(demo, tmp_path):
    output = demo(tmp_path)
    assert "Files: 0. Skipped: 0 " in output
    assert MATCH in output


def test_odd_names_and_links(demo, tmp_path):
    names = ["no-extension", ".hidden", "a.new\nline", "b.\N{SNOWMAN}", "c." + "x" * 99]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"not-utf8.\xff"))
    for name in names:
        (tmp_path / name).touch()
    os.utime(tmp_path / ".hidden", (-5, -5))
    (tmp_path / "broken").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    output = demo(tmp_path)
    assert f"Files: {len(names)}. Skipped: 3 " in output
    assert output.isascii()
    assert MATCH in output


def test_unreadable_entries(demo, tmp_path, monkeypatch):
    """The refusals are injected, because permissions do not stop root."""
    (tmp_path / "locked").mkdir()
    for name in ["locked/inside", "vanished", "fine"]:
        (tmp_path / name).touch()

    def refuse(method, name):
        original = getattr(Path, method)

        def guarded(path):
            if path.name == name:
                raise PermissionError(path)
            return original(path)

        monkeypatch.setattr(Path, method, guarded)

    refuse("iterdir", "locked")
    refuse("lstat", "vanished")
    output = demo(tmp_path)
    assert "Files: 1. Skipped: 2 " in output
    assert MATCH in output


def test_a_missing_folder(demo, tmp_path, capsys):
    with pytest.raises(SystemExit):
        demo(tmp_path / "absent")
    assert "absent' is not a folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(
            f"docs/reference/{name}.md"
            for name in ("at", "inputs", "dtypes", "ops", "porting")
        ),
    ],
)
def test_examples_print_what_they_say(stream, page, capsys):
    check_printed(page, capsys)


def stock(method, x, index, updates):
    if method != "set":
        return getattr(x.at[index], method)(updates)
    x[index] = updates
    return x


def outcome(function, method, dtype):
    dtype = getattr(mx, dtype.replace("bool", "bool_"))
    try:
        arguments = mx.array([100], dtype), mx.array([0]), mx.array([5], dtype)
        value = function(method, *arguments).item()
    except (AttributeError, TypeError, ValueError):
        return "no"
    return "wrong" if method == "divide" and value == 0 else "yes"


def test_the_dtype_table_is_whole_and_true(stream):
    text = (ROOT / "docs/reference/dtypes.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (.*) \| (.*)" + r" \| (yes|no|wrong)" * 4, text)
    documented = {
        case: tuple(cells[stream == mx.gpu :: 2])
        for dtypes, methods, *cells in rows
        for case in itertools.product(methods.split(", "), dtypes.split(", "))
    }
    cases = itertools.product([*UFUNCS, "set"], ALL_DTYPES)
    assert documented == {
        case: (outcome(call, *case), outcome(stock, *case)) for case in cases
    }


@pytest.mark.parametrize(
    "module", [at, atomics, bincount, onnx, install], ids=lambda m: m.__name__
)
def test_docstring_examples(stream, module):
    failed, attempted = doctest.testmod(module)
    assert attempted > 0
    assert failed == 0
