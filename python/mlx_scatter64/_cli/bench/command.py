"""The `bench` command, which times sums, a fused sum and a sort on this machine."""

import functools
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import mlx.core as mx

from ... import _ext
from ..machine import describe_machine, print_machine
from .contenders import OURS, on_mlx, our_call, ours, stock, stock_name
from .fused import WIDTH, fused_contenders
from .sorts import sort_contenders
from .timing import Contender, WrongResult, milliseconds, time_together
from .workloads import PATTERNS, Pattern, Workload, format_count, make_workload

DEFAULT_UPDATES = 2**22
UPDATE_COUNTS = range(2**14, 2**26 + 1)
_ROUNDS = 9
# The output sizes on either side of the point where the GPU stops giving each
# threadgroup a private copy of the output, and gives it a cache instead.
_BORDERLINE_PATTERNS = (Pattern("uniform", 2**11), Pattern("uniform", 2**12))
_FLOAT_PATTERNS = (Pattern("uniform", 2**16), Pattern("sorted", 2**16))
# `--strategies` runs each pattern with the number of updates divided by each of these.
_SIZE_DIVISORS = (256, 32, 1)


def measure(contenders: Sequence[Contender]) -> dict[str, dict[str, float]]:
    timings = time_together(contenders, _ROUNDS)
    return {
        name: {**timing._asdict(), "ratio": timing.median_ms / timings[OURS].median_ms}
        for name, timing in timings.items()
    }


def run(as_json: bool, strategies: bool, updates: int) -> int:
    """Prints a report, and returns the exit status."""
    results = _results(strategies, updates)
    try:
        if as_json:
            report = {"machine": describe_machine(), "results": list(results)}
            print(json.dumps(report, indent=2))
        else:
            print_machine()
            for result in results:
                _print(result)
    except WrongResult as error:
        print(f"{error}. Please run `check`, and report its output.", file=sys.stderr)
        return 1
    return 0


def _results(strategies: bool, updates: int) -> Iterator[dict[str, Any]]:
    for count in [updates // n for n in _SIZE_DIVISORS] if strategies else [updates]:
        for pattern in PATTERNS + _BORDERLINE_PATTERNS * strategies:
            # Cap the array's size, or a short run would mostly time the array's copy.
            rows = min(pattern.rows, 4 * count // pattern.width)
            pattern = pattern._replace(rows=rows)
            work = make_workload(pattern, count)
            others = _forced_strategies(work) if strategies else _baselines(work)
            if pattern.kind == "sorted":
                others.append(ours(work, "sorted hint", indices_are_sorted=True))
            yield _result(str(pattern), work, others)
    if not strategies:
        yield from _other_results(updates)


def _other_results(count: int) -> Iterator[dict[str, Any]]:
    for pattern in _FLOAT_PATTERNS:
        work = make_workload(pattern, count, dtype=mx.float32)
        others = [
            stock(stock_name(), work, mx.default_device().type),
            ours(work, "ours, deterministic", deterministic=True),
        ]
        yield _result(f"float32, {pattern}", work, others)
    keys = make_workload(Pattern("uniform", 1), count).updates
    for name, contenders in [
        (f"a fused sum of float32 rows of {WIDTH}", fused_contenders(count)),
        ("a sort of int64 keys", sort_contenders(keys)),
    ]:
        yield {
            "workload": name,
            "updates": count,
            "strategy": "none",
            "contenders": measure(contenders),
        }


def _result(name: str, work: Workload, others: list[Contender]) -> dict[str, Any]:
    return {
        "workload": name,
        "updates": work.updates.size,
        "strategy": _strategy_name(work),
        "contenders": measure([ours(work), *others]),
    }


def _strategy_name(work: Workload) -> str:
    strategy = _ext.strategy_of(our_call(work))
    return strategy.name.lower() if strategy else "none"


def _forced_strategies(work: Workload) -> list[Contender]:
    """One contender for each strategy that is able to run this workload."""

    def call(strategy: _ext.Strategy) -> mx.array:
        return _ext.with_strategy(our_call(work), strategy)

    return [
        on_mlx(strategy.name.lower(), work, functools.partial(call, strategy))
        for strategy in _ext.possible_strategies(our_call(work))
    ]


def _baselines(work: Workload) -> list[Contender]:
    """What to compare ours with. MLX's own GPU scatter gets int32 values."""
    on_cpu = stock("stock MLX, CPU", work, mx.cpu)
    if mx.default_device() == mx.cpu:
        return [on_cpu]
    x, updates = (a.astype(mx.int32, mx.cpu) for a in (work.x, work.updates))
    narrow = Workload(work.method, x, work.index, updates)
    return [
        stock("stock MLX, GPU, int32", narrow, mx.gpu),
        on_cpu,
        ours(work, "ours, CPU", stream=mx.cpu),
        *_on_mps(work),
    ]


def _on_mps(work: Workload) -> list[Contender]:
    """PyTorch's contenders on Apple's GPU, which PyTorch calls MPS."""
    try:
        from . import pytorch

        contenders = pytorch.contenders(work, "mps") if pytorch.has_mps() else []
    except (ImportError, RuntimeError):
        # PyTorch is not installed, or this Mac cannot run MPS.
        return []
    return [c._replace(name=f"{c.name}, MPS") for c in contenders if _works(c)]


def _works(contender: Contender) -> bool:
    """Not every release of PyTorch has every int64 scatter on MPS."""
    try:
        milliseconds(contender)
    except (RuntimeError, TypeError) as error:
        print(f"Left out {contender.name}: {error}", file=sys.stderr)
        return False
    return True


def _print(result: dict[str, Any]) -> None:
    print(
        f"{result['workload']}; {format_count(result['updates'])} updates; "
        f"ours is {result['strategy']}"
    )
    table = result["contenders"]
    print(" " * 30, *(f"{name:>9}" for name in table[OURS]))
    for contender, figures in table.items():
        cells = (
            f"{value:{max(len(name), 9)}{'d' if isinstance(value, int) else '.3f'}}"
            for name, value in figures.items()
        )
        print(f"  {contender:28}", *cells)
    print(flush=True)
