"""Draws the README's bar chart from the timings of cpu_peers.py."""

import textwrap
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from mlx_scatter64._cli.bench.contenders import OURS
from mlx_scatter64._cli.bench.timing import Timing

PATH = Path(__file__).parents[1] / "docs" / "reference" / "speed.svg"
COLORS = {
    OURS: "#0b5cad",
    "PyTorch": "#e08a1e",
    "JAX": "#4c9f70",
    "NumPy": "#9b6fb5",
    "Stock MLX": "#777777",
}


def draw(rows: dict[str, dict[str, Timing]], updates: int, title: str) -> None:
    figure = Figure(figsize=(9, 3), layout="constrained")
    axes = figure.subplots()
    width = 0.84 / len(COLORS)
    for place, (name, color) in enumerate(COLORS.items()):
        offset = (place - (len(COLORS) - 1) / 2) * width
        axes.bar(
            [group + offset for group in range(len(rows))],
            [updates / row[name].median_ms / 1000 for row in rows.values()],
            width,
            color=color,
            label="mlx-scatter64" if name == OURS else name,
        )
    axes.set_xticks(range(len(rows)), [textwrap.fill(name, 11) for name in rows])
    axes.set_ylabel("Million updates a second")
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    # Text is kept as text, so the file is small. It has no date and no random ids, so
    # it changes only when the figures do.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(PATH, metadata={"Date": None, "Creator": None})
