"""Parses the arguments of `python -m mlx_scatter64`, and runs the chosen command."""

import argparse

from .bench import command as bench
from .check import command as check


def _update_count(text: str) -> int:
    allowed = bench.UPDATE_COUNTS
    if not text.isdecimal() or int(text) not in allowed:
        raise argparse.ArgumentTypeError(
            f"cannot use {text!r}: pass a number from {allowed[0]} to {allowed[-1]}"
        )
    return int(text)


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(
        prog="python -m mlx_scatter64", description="Exact 64-bit scatter for MLX."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    add_command(
        "check", "test every kind of kernel on this machine's default device"
    ).set_defaults(run=check.run)

    command = add_command("bench", "time int64 add on this machine, beside stock MLX")
    command.set_defaults(run=bench.run)
    command.add_argument(
        "--json", action="store_true", dest="as_json", help="print one JSON object"
    )
    command.add_argument(
        "--strategies",
        action="store_true",
        help="force each strategy at several sizes, beside the planner's choice",
    )
    command.add_argument(
        "--updates",
        type=_update_count,
        default=bench.DEFAULT_UPDATES,
        metavar="N",
        help="updates in a workload (default: %(default)s)",
    )

    options = vars(parser.parse_args())
    return int(options.pop("run")(**options))
