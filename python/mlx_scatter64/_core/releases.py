"""The releases of MLX that this package supports.

The build reads this file too, before anything is installed, so it imports no more
than the standard library.
"""

import re

# Each release, oldest first, and a nanobind with the same ABI as the one that built
# it. With any other, mx.array cannot cross into the extension.
NANOBIND = {
    "0.30.6": "2.10.2",
    "0.31.0": "2.10.2",
    "0.31.1": "2.10.2",
    "0.31.2": "2.12.0",
    "0.32.0": "2.13.0",
    "0.32.1": "2.13.0",
    "0.32.2": "2.15.0",
    "0.32.3": "3.1.0",
    "0.32.4": "3.1.0",
    "0.32.5": "3.1.0",
}
OLDEST, *_, NEWEST = NANOBIND


def numbers(version: str) -> tuple[int, ...]:
    """(0, 32, 5) for "0.32.5", and for a build from source such as "0.32.5.dev1"."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def nanobind_for(version: str) -> str | None:
    """Returns None for a version that is not in the table."""
    return NANOBIND.get(".".join(map(str, numbers(version))))


def is_too_old(version: str) -> bool:
    return numbers(version) < numbers(OLDEST)


if __name__ == "__main__":
    # For the Makefile: what development builds with.
    print(f"mlx[cpu]=={NEWEST} nanobind=={NANOBIND[NEWEST]}")
