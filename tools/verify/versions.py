"""Installs the checkout beside several releases of MLX, and runs tests on each."""

import argparse
import sys
import tempfile
from pathlib import Path

from commands import ROOT, attempt
from environments import TESTED, Environment

# The table is in order, so each series ends with its last release.
LAST_OF_EACH_SERIES = list({v.rpartition(".")[0]: v for v in TESTED}.values())
# Some tests are skipped without these. They need Python 3.11.
REFERENCE_LIBRARIES = ["jax>=0.8", "onnx>=1.24"]
REFERENCE_LIBRARIES += ["torch==2.13.0" if sys.version_info < (3, 15) else "torch"]


def passes(version: str, is_whole: bool, folder: Path) -> bool:
    environment = Environment(
        folder, "mlx[cpu]" if version == "latest" else f"mlx[cpu]=={version}"
    )
    version = environment.mlx_version()
    print(f"MLX {version}: building", flush=True)
    environment.install(f"{ROOT}[test]", *REFERENCE_LIBRARIES * is_whole)
    environment.assert_it_works(version)

    # The simulator is built for the newest MLX alone. A Mac tests its own GPU.
    options = ["-q", "--no-simulator", "-p", "no:cacheprovider"]
    options += ["--quick"] * (not is_whole)
    done = attempt(environment.python, "-m", "pytest", *options, TMPDIR=str(folder))
    report = done.stdout if done.returncode else done.stdout.splitlines()[-1]
    print(f"MLX {version}: {report}", flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "versions",
        nargs="*",
        default=LAST_OF_EACH_SERIES,
        help="releases of MLX, or `latest` for the newest on the index",
    )
    parser.add_argument("--whole", action="store_true", help="not only the quick tests")
    options = parser.parse_args()
    failed = []
    for version in options.versions:
        with tempfile.TemporaryDirectory() as folder:
            try:
                if not passes(version, options.whole, Path(folder)):
                    failed.append(version)
            except RuntimeError as error:
                print(error)
                failed.append(version)
    if failed:
        sys.exit(f"Failed on MLX {', '.join(failed)}")


if __name__ == "__main__":
    main()
