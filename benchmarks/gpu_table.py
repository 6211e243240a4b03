"""The table of the simulator's counts, which has the same columns for every call."""

import mlx.core as mx
from report import print_row, start_table

import metalsim
from metalsim.bench import UPDATES
from mlx_scatter64._cli.bench.contenders import our_call
from mlx_scatter64._cli.bench.workloads import Workload, format_count
from mlx_scatter64._ext import metal_plan


def start_counts() -> None:
    start_table(
        f"Simulated GPU, {format_count(UPDATES)} updates, with the operand's copy. "
        "The first four figures are per update",
        *("Workload", "Device atomics", "SIMD calls", "Device bytes", "Scratch bytes"),
        *("Atomics on the hottest word", "Busiest thread", "Threadgroups"),
        "Dispatches",
    )


def count_row(name: str, result: mx.array, updates: int = UPDATES) -> metalsim.Counters:
    """Evaluates a lazy result, and prints what the GPU did."""
    scratch = sum(metal_plan(result).scratch_bytes)
    with metalsim.counters() as c:
        mx.eval(result)
    print_row(
        name,
        f"{c.device_atomics / updates:.4f}",
        *(f"{n / updates:.2f}" for n in (c.simd_ops, c.device_bytes, scratch)),
        *(f"{n:,}" for n in (c.hottest_address, c.busiest_thread, c.threadgroups)),
        c.dispatches,
    )
    return c


def count_workload(
    name: str, work: Workload, result: mx.array | None = None
) -> metalsim.Counters:
    """Also checks the result, which by default is that of the workload's method."""
    result = our_call(work) if result is None else result
    counters = count_row(name, result)
    if not work.is_right(result):
        raise SystemExit(f"{name} gives a wrong result")
    return counters
