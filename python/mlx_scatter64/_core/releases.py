"""The releases of MLX that this package has been tested with. A later one may work.

The build reads this file too, before anything is installed, so it imports no more
than the standard library.
"""

import re

# Oldest first.
TESTED = (
    "0.30.6",
    "0.31.0",
    "0.31.1",
    "0.31.2",
    "0.32.0",
    "0.32.1",
    "0.32.2",
    "0.32.3",
    "0.32.4",
    "0.32.5",
)
OLDEST, *_, NEWEST = TESTED


def numbers(version: str) -> tuple[int, ...]:
    """(0, 32, 5) for "0.32.5", and for a build from source such as "0.32.5.dev1"."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def is_too_old(version: str) -> bool:
    return numbers(version) < numbers(OLDEST)


def untested_notice(version: str) -> str | None:
    if numbers(version) in map(numbers, TESTED):
        return None
    return (
        f"mlx-scatter64 has not been tested with MLX {version}. To test it, run "
        "`python -m mlx_scatter64 check`."
    )


if __name__ == "__main__":
    # For the Makefile: what development builds with.
    print(f"mlx[cpu]=={NEWEST}")
