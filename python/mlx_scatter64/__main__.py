"""Exact 64-bit scatter for MLX."""

import argparse
import sys

from . import _check


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m mlx_scatter64", description=__doc__
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    summary = "test every kind of kernel on this machine's default device"
    check = commands.add_parser("check", help=summary, description=summary)
    check.set_defaults(run=_check.run)
    return int(parser.parse_args().run())


if __name__ == "__main__":
    sys.exit(_main())
