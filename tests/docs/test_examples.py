"""`examples/directory_stats.py`, which `make demo` runs."""

import os
import re
import runpy
import sys
from pathlib import Path

import mlx.core as mx
import pytest

from pages import ROOT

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
