"""The suite's own safeguards."""

from pathlib import Path

from programs import python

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
