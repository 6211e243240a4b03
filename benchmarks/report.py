"""Prints the benchmarks' results as Markdown tables, which record.py stores."""

from mlx_scatter64._cli.bench.timing import Timing


def start_table(title: str, *headings: str) -> None:
    print(f"\n{title}\n")
    print_row(*headings)
    print("|---|" + "---:|" * (len(headings) - 1))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def with_spread(timing: Timing) -> str:
    return f"{timing.median_ms:.1f} ({timing.spread:.0%})"


class Targets:
    """Compares figures with their targets, and prints the verdicts as a last table."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, str, str, bool]] = []

    def at_most(self, name: str, value: float, limit: float) -> None:
        self._rows.append((name, f"{value:.4g}", f"at most {limit:g}", value <= limit))

    def at_least(self, name: str, value: float, limit: float) -> None:
        self._rows.append((name, f"{value:.4g}", f"at least {limit:g}", value >= limit))

    def print(self) -> None:
        start_table("Targets", "Figure", "Measured", "Target", "Verdict")
        for *cells, is_met in self._rows:
            print_row(*cells, "met" if is_met else "MISSED")
