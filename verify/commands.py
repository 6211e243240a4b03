"""Runs the programs that these checks are made of."""

import os
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CMAKE = Path(sysconfig.get_path("scripts"), "cmake")


def attempt(
    *command: str | Path, cwd: Path = ROOT, timeout: float | None = None, **env: str
) -> subprocess.CompletedProcess[str]:
    """Both streams go to `stdout`."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | env,
        timeout=timeout,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    done = attempt(*command, cwd=cwd)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout
