"""Run a Python program with a simulated Metal GPU as MLX's default device."""

import argparse
import importlib
import runpy
import sys
from pathlib import Path

import metalsim


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m metalsim",
        usage="%(prog)s [--seed N] [--schedule NAME] [--max-threads N] "
        "[--m1 [--profile]] (script.py | -m module) [args]",
        description=__doc__,
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--schedule", choices=metalsim.SCHEDULES, default="random")
    parser.add_argument(
        "--max-threads",
        type=int,
        default=metalsim.MAX_THREADS,
        metavar="N",
        help="the most threads that a pipeline allows in a threadgroup",
    )
    parser.add_argument(
        "--m1", action="store_true", help="run the shaders as Apple M1 machine code"
    )
    parser.add_argument(
        "--profile",
        action="store_true",
        help="with --m1, print the machine code and how often each instruction ran",
    )
    parser.add_argument("-m", action="store_true", help="run a module, not a script")
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.program:
        parser.error("name a script, or a module after -m")
    if not 32 <= options.max_threads <= 1024:
        parser.error("--max-threads must be from 32 to 1024")
    if options.profile and not options.m1:
        parser.error("--profile needs --m1")
    target = options.program[0]
    if not options.m and not Path(target).exists():
        parser.error(f"no such script: {target}")
    try:
        metalsim.install()
        if options.m1:
            metalsim.mesa_version()
    except RuntimeError as error:
        sys.exit(f"metalsim: {error}")

    if options.m and target == "mlx_scatter64":
        importlib.import_module("metalsim.bench").count_instead_of_timing()
    sys.argv = options.program
    try:
        with metalsim.settings(
            seed=options.seed,
            schedule=options.schedule,
            max_threads=options.max_threads,
            m1=options.m1,
        ):
            if options.m:
                runpy.run_module(target, run_name="__main__", alter_sys=True)
            else:
                sys.path[0] = str(Path(target).resolve().parent)
                runpy.run_path(target, run_name="__main__")
    except SystemExit as request:
        if request.code:
            raise
    if options.profile:
        for name, profile in metalsim.take_m1_profile().items():
            print(f"\n{name}\n{profile.listing}")
    if fault := metalsim.take_fault():
        sys.exit(
            f"The program finished, but it broke a rule of the simulator:\n{fault}"
        )


if __name__ == "__main__":
    main()
