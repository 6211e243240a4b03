"""Fresh virtual environments, in which to install the package as a user would."""

import re
import runpy
import sys
from pathlib import Path

from commands import ROOT, run

# Importing it would import the package, which need not be installed here.
RELEASES = runpy.run_path(str(ROOT / "python/mlx_scatter64/_core/releases.py"))
OLDEST: str = RELEASES["OLDEST"]
NEWEST: str = RELEASES["NEWEST"]
TESTED: tuple[str, ...] = RELEASES["TESTED"]


class Environment:
    def __init__(self, folder: Path, *requirements: str) -> None:
        run(sys.executable, "-m", "venv", folder)
        self.folder = folder
        self.python = folder / "bin" / "python"
        if requirements:
            self.install(*requirements)

    def run(self, *arguments: str | Path) -> str:
        return run(self.python, *arguments, cwd=self.folder)

    def install(self, *arguments: str | Path) -> None:
        self.run("-m", "pip", "install", "--no-compile", *arguments)

    def mlx_version(self) -> str:
        return self.run("-c", "import mlx.core as mx; print(mx.__version__)").strip()

    def assert_it_works(self, mlx_version: str) -> None:
        """The README's first example and `check` both pass, on that MLX."""
        assert self.mlx_version() == mlx_version
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        example = re.findall(r"(?s)```python\n(.*?)```", readme)[0]
        without_notice = "-Wignore:mlx-scatter64 has not been tested"
        printed = self.run(without_notice, "-c", example)
        assert printed.strip() == example.rpartition("# ")[2].strip()
        report = self.run("-m", "mlx_scatter64", "check")
        assert re.search(r"\n(\d+) of \1 cases passed", report)
