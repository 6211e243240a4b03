"""Count the GPU's work in a softmax and a layer. Run with `python -m metalsim`."""

import itertools

import mlx.core as mx
import numpy as np
from graph_workloads import Layer, Softmax, in_mlx
from report import Targets, print_row, start_table

import metalsim

NODES = 10_000
WORKLOADS: list[Softmax | Layer] = [
    Softmax(NODES, 2**18, 1),
    Softmax(NODES, 2**16, 8),
    Layer(NODES, 2**16, 4, 8),
]


def main() -> None:
    start_table(
        f"Simulated GPU, float32, {NODES:,} nodes",
        *("Workload", "Our dispatches", "Our bytes per edge"),
        *("MLX's own ops", "MLX's bytes per edge"),
    )
    for work in WORKLOADS:
        with mx.stream(mx.cpu):
            wanted = in_mlx(work, is_compiled=False)()
        for is_grouped, is_compiled in itertools.product((False, True), repeat=2):
            call = in_mlx(work, is_compiled=is_compiled, is_grouped=is_grouped)
            with metalsim.counters() as counters:
                found = call()
            for ours, right in zip(found, map(np.array, wanted), strict=True):
                np.testing.assert_allclose(ours, right, atol=1e-4 * abs(right).max())
            print_row(
                f"{work}{', `Segments`' * is_grouped}{', compiled' * is_compiled}",
                counters.dispatches,
                f"{counters.device_bytes / work.edges:,.0f}",
                counters.mlx_ops,
                f"{counters.mlx_bytes / work.edges:,.0f}",
            )
    # The targets are for the last row.
    targets, name = Targets(), "The compiled layer with `Segments`, MLX's ops included"
    targets.at_most(f"{name}: dispatches", counters.dispatches + counters.mlx_ops, 24)
    moved = (counters.device_bytes + counters.mlx_bytes) / work.edges
    targets.at_most(f"{name}: bytes per edge", moved, 1100)
    targets.print()


if __name__ == "__main__":
    main()
