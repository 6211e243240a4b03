"""Sum up a directory tree by file extension, with exact 64-bit scatters.

The files are grouped by a 64-bit hash of the extension. For each group it finds the
total bytes, the newest modification time in nanoseconds, and the xor of 64-bit hashes
of the paths, which fingerprints the set of names.
"""

import argparse
import hashlib
import os
import stat
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

import mlx_scatter64 as s64

ROWS_SHOWN = 12
LABEL_WIDTH = 14
EARLIEST = -(2**63)

Column = NDArray[np.int64 | np.uint64]


def hash64(name: str | Path) -> int:
    digest = hashlib.blake2b(os.fsencode(name), digest_size=8)
    return int.from_bytes(digest.digest(), "little")


@dataclass
class Files:
    """The regular files of a tree. Each list has one entry for each file."""

    extensions: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    hashes: list[int] = field(default_factory=list)
    skipped: int = 0

    def add(self, path: Path, status: os.stat_result) -> None:
        self.extensions.append(path.suffix.lower())
        self.sizes.append(status.st_size)
        self.times.append(status.st_mtime_ns)
        self.hashes.append(hash64(path))


def walk(root: Path) -> Files:
    files = Files()
    # Not os.walk, which before Python 3.12 overflows the stack on a deep tree.
    folders = [root]
    while folders:
        try:
            paths = sorted(folders.pop().iterdir())
        except OSError:
            files.skipped += 1
            continue
        for path in paths:
            try:
                status = path.lstat()
            except OSError:
                files.skipped += 1
                continue
            if stat.S_ISDIR(status.st_mode):
                folders.append(path)
            # Nanoseconds overflow int64 outside the years 1677 to 2262.
            elif stat.S_ISREG(status.st_mode) and abs(status.st_mtime_ns) < 2**63:
                files.add(path.relative_to(root), status)
            else:
                files.skipped += 1
    return files


def summarize(
    keys: mx.array, sizes: mx.array, times: mx.array, hashes: mx.array
) -> list[mx.array]:
    """For each distinct key: its first file, and the four columns of the table."""
    groups = s64.group(keys)
    ids, count = groups.ids, len(groups.first)
    return [
        groups.first,
        s64.bincount(ids, length=count),
        s64.segment_sum(sizes, ids, count),
        s64.segment_max(times, ids, count),
        s64.at(mx.zeros(count, mx.uint64))[ids].bitwise_xor(hashes),
    ]


def summarize_with_numpy(files: Files) -> list[Column]:
    """It groups by the extensions themselves, and so would show a hash collision."""
    names = np.array(files.extensions, object)
    _, first, index = np.unique(names, return_index=True, return_inverse=True)
    count = len(first)
    totals, newest = np.zeros(count, np.int64), np.full(count, EARLIEST)
    fingerprints = np.zeros(count, np.uint64)
    np.add.at(totals, index, np.array(files.sizes, np.int64))
    np.maximum.at(newest, index, np.array(files.times, np.int64))
    np.bitwise_xor.at(fingerprints, index, np.array(files.hashes, np.uint64))
    columns = [first, np.bincount(index, minlength=count), totals, newest, fingerprints]
    return [column[np.argsort(first)] for column in columns]


def label(extension: str) -> str:
    text = ascii(extension)[1:-1] or "(none)"
    return text if len(text) <= LABEL_WIDTH else text[: LABEL_WIDTH - 3] + "..."


def print_table(extensions: list[str], columns: list[Column]) -> None:
    counts, totals, newest, fingerprints = columns
    row = f"{{:<{LABEL_WIDTH}}} {{:>8}} {{:>16}} {{:>20}} {{:>17}}".format
    print(row("extension", "files", "bytes", "newest (ns)", "name hash xor"))
    for i in np.argsort(-totals, kind="stable")[:ROWS_SHOWN]:
        numbers = f"{counts[i]:,}", f"{totals[i]:,}", newest[i]
        print(row(label(extensions[i]), *numbers, f"{fingerprints[i]:016x}"))
    if len(extensions) > ROWS_SHOWN:
        print(f"... and {len(extensions) - ROWS_SHOWN} more extensions")


def print_stock_mlx() -> None:
    """Shows what MLX's own scatter does with int64, without this package."""
    try:
        mx.eval(mx.zeros(1, mx.int64).at[mx.array([0])].add(1))
        print("Stock MLX can scatter int64 on this device.")
    except ValueError as error:
        print(f"Stock MLX refuses: {error}")


def print_int32_losses(columns: list[Column]) -> None:
    _, totals, newest, fingerprints = columns
    print("What 32 bits would have lost:")
    for name, exact, narrow in [
        ("byte totals", totals, totals.astype(np.int32)),
        ("times", newest, newest.astype(np.int32)),
        ("hashes", fingerprints, fingerprints.astype(np.uint32)),
    ]:
        lost = np.flatnonzero(exact != narrow)
        line = f"  {len(lost)} of {len(exact)} {name} do not fit"
        if len(lost):
            line += f": {exact[lost[0]]} becomes {narrow[lost[0]]}"
        print(line)


def device_name() -> str:
    if mx.default_device() != mx.Device(mx.gpu):
        return "the CPU"
    if "metalsim" in sys.modules:
        return "the simulated GPU (our shaders, but not Apple hardware)"
    return f"the GPU ({mx.device_info()['device_name']})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        default=sysconfig.get_path("stdlib"),
        help="by default, the library of this Python installation",
    )
    root = Path(os.path.expanduser(parser.parse_args().folder))
    if not os.path.isdir(root):
        parser.error(f"{str(root)!a} is not a folder")

    print(f"Reading {str(root)!a}", flush=True)
    files = walk(root)
    print(
        f"Files: {len(files.sizes):,}. Skipped: {files.skipped:,} "
        "(links, special files, unreadable entries)"
    )
    print(f"Grouping and scattering on {device_name()}\n", flush=True)

    inputs = [
        mx.array(np.array(list(map(hash64, files.extensions)), np.uint64)),
        mx.array(np.array(files.sizes, np.int64)),
        mx.array(np.array(files.times, np.int64)),
        mx.array(np.array(files.hashes, np.uint64)),
    ]
    results = summarize(*inputs)
    mx.eval(results)
    first, *columns = [np.array(column) for column in results]
    print_table([files.extensions[row] for row in first], columns)
    print()
    print_stock_mlx()
    print_int32_losses(columns)
    wanted = summarize_with_numpy(files)
    if not all(map(np.array_equal, [first, *columns], wanted)):
        sys.exit("The results differ from NumPy's.")
    print("\nAll results match NumPy bit for bit.")


if __name__ == "__main__":
    main()
