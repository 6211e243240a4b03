"""Runs the programs that these checks are made of."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Ends a hang. The longest run, the suite under the sanitizers, takes 20 minutes.
TIMEOUT_SECONDS = 3000


def attempt(
    *command: str | Path, cwd: Path = ROOT, **env: str
) -> subprocess.CompletedProcess[str]:
    """Both streams go to `stdout`."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | env,
        timeout=TIMEOUT_SECONDS,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(*command: str | Path, cwd: Path = ROOT, **env: str) -> str:
    done = attempt(*command, cwd=cwd, **env)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout
