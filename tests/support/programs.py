"""Runs Python in a process of its own, for what happens at import or exit."""

import subprocess
import sys


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, **options
    )
