"""Matches nanobind to MLX.

`mx.array` can cross into the extension only if both were built with the same *ABI
version* of nanobind. That is a number, which changes with some of nanobind's releases.
"""

import re
from pathlib import Path

# A release of nanobind for each ABI version.
RELEASES = {
    17: "2.10.2",
    18: "2.11.0",
    19: "2.12.0",
    20: "2.13.0",
    21: "2.15.0",
    22: "3.1.0",
}
NEWEST = max(RELEASES)


def of_mlx(folder: Path) -> int | None:
    """From a tag in its binary: `v21_system_...`, or `nanobind_system_..._v22`."""
    tag = rb"\bv(\d+)_system_|\bnanobind_system_\w*_v(\d+)"
    return _first_number(tag, sorted(folder.glob("core.*so")))


def of_nanobind(folder: Path) -> int | None:
    definition = rb"define +NB_INTERNALS_VERSION +(\d+)"
    return _first_number(definition, sorted(folder.glob("src/*")))


def requirement(abi: int | None) -> str:
    """An ABI version that is not listed is most likely that of the latest release."""
    return f"nanobind=={RELEASES[abi]}" if abi in RELEASES else "nanobind"


def _first_number(pattern: bytes, files: list[Path]) -> int | None:
    for file in filter(Path.is_file, files):
        if found := re.search(pattern, file.read_bytes()):
            return int(found[found.lastindex or 0])
    return None


if __name__ == "__main__":
    # For the Makefile: what development builds with.
    print(requirement(NEWEST))
