"""Count the GPU's work for one batch, in a small table and in large ones.

Run with `python -m metalsim`. With `--m1` it counts instructions instead.
"""

from functools import partial

from chains import extra_bytes
from report import Targets, print_row, start_table
from table_steps import BATCH, STEPS

import metalsim
from mlx_scatter64._cli.bench.timing import Contender, milliseconds
from mlx_scatter64._cli.bench.workloads import format_count

SIZES = (2**17, 2**20, 2**24)


def figures(step: Contender) -> dict[str, float]:
    with metalsim.counters() as counts:
        peak = extra_bytes(partial(milliseconds, step))
    if instructions := counts.as_dict().get("instructions"):
        return {"Instructions": instructions / BATCH}
    return {
        "Device atomics": counts.device_atomics / BATCH,
        "Device bytes": counts.device_bytes / BATCH,
        "Temporary bytes": peak / BATCH,
        "Dispatches in all": counts.dispatches,
    }


def main() -> None:
    rows = {
        name: [figures(make(size, size, 1)) for size in SIZES]
        for name, make in STEPS.items()
    }
    headings = list(rows["`find`"][0])
    start_table(
        f"For each of a batch's {BATCH:,} keys or rows",
        *("Step", "Keys or int64 slots in the table", *headings),
    )
    targets = Targets()
    for name, by_size in rows.items():
        for size, row in zip(SIZES, by_size, strict=True):
            print_row(name, format_count(size), *(f"{n:.4g}" for n in row.values()))
        small, *_, large = by_size
        # A scatter's method depends on its array's size, so only memory is compared.
        is_table = name in ("`find`", "`insert`")
        for heading in headings:
            if small[heading] and (is_table or heading == "Temporary bytes"):
                label = f"{name}: {heading.lower()}, largest table / smallest"
                targets.at_most(label, large[heading] / small[heading], 1.1)
    targets.print()


if __name__ == "__main__":
    main()
