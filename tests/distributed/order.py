"""Scenarios with several calls that look alike, and must not get each other's data."""

import os
import threading
import time
from pathlib import Path

import mlx.core as mx
import numpy as np
import pytest

from mlx_scatter64.distributed import scatter, sharded_get, sharded_scatter
from mlx_versions import MLX

PROGRAMS = int(os.environ.get("DRAWN_PROGRAMS", "10"))
ROWS, MOST = 2, 3


def tables():
    return mx.full(ROWS, 1.0), mx.full(ROWS, 1000.0)


def compiled_reads_with_different_counts(group):
    @mx.compile
    def total(a, b, i, j):
        first = sharded_get(a, i, max_updates=4).sum()
        return first + sharded_get(b, j, max_updates=4).sum()

    i = mx.array([0] if group.rank() else [0, 3])
    assert total(*tables(), i, mx.array([0])).item() == 1000 + i.size


def a_rank_that_returns_more_or_alone_compiles(group):
    def step(s, t, i, returns_more):
        s, t = scatter(s, i, 1), scatter(t, i, 1000)
        return (s, t, s.sum()) if returns_more else (s, t)

    is_first, zeros = group.rank() == 0, mx.zeros(1, mx.int64)
    for compiles, returns_more in [(True, is_first), (is_first, False)]:
        function = mx.compile(step) if compiles else step
        results = function(zeros, zeros, mx.array([0]), returns_more)
        mx.eval(results)
        assert [a.item() for a in results[:2]] == [group.size(), 1000 * group.size()]


def losses_that_are_summed_in_another_order(group):
    def loss(a, b):
        p, q = ((sharded_get(t, [0]) ** 2).sum() for t in (a, b))
        return q + p if group.rank() else p + q

    scale = 2 * group.size() * (group.rank() == 0)
    found = mx.grad(loss, (0, 1))(*tables())
    assert [a.tolist() for a in found] == [[scale, 0], [1000 * scale, 0]]


class Program:
    """Calls that every rank makes. Each reads or updates one of three tables.

    Everything else differs by rank: the indices, the other ops, what is returned, and
    the order in which it is evaluated.
    """

    def __init__(self, seed, group, kinds):
        rng, self.ranks = np.random.default_rng(seed), group.size()
        self.calls = [
            (rng.choice(kinds), int(rng.integers(3))) for _ in range(rng.integers(2, 6))
        ]
        self.indices = [
            [
                rng.integers(0, ROWS * self.ranks, rng.integers(1, MOST + 1), np.int32)
                for _ in self.calls
            ]
            for _ in range(self.ranks)
        ]
        self.start = rng.integers(-9, 10, (3, self.ranks * ROWS)).astype(np.float32)
        self.rank, self.own = group.rank(), np.random.default_rng([seed, group.rank()])
        self.depths = self.own.integers(0, 4, len(self.calls))

    def arguments(self):
        shards = self.start.reshape(3, self.ranks, ROWS)[:, self.rank]
        return [*map(mx.array, shards)], [*map(mx.array, self.indices[self.rank])]

    def run(self, shards, indices):
        shards, results = list(shards), []
        for n, ((kind, table), index) in enumerate(
            zip(self.calls, indices, strict=True)
        ):
            if kind == "get":
                result = sharded_get(shards[table], index, max_updates=MOST)
            elif kind == "add":
                result = sharded_scatter(shards[table], index, n + 1, max_updates=MOST)
                shards[table] = result
            else:
                result = scatter(mx.zeros(ROWS * self.ranks), index, n + 1)
            # These change the shape of the graph, and so MLX's order of evaluation.
            for _ in range(self.depths[n]):
                result = (result - 1) + 1
            results.append(result)
        return results

    def serial(self):
        """For each call, what each rank gets."""
        state, results = self.start.copy(), []
        for n, (kind, table) in enumerate(self.calls):
            indices = [own[n] for own in self.indices]
            counts = np.bincount(np.concatenate(indices), minlength=state.shape[1])
            if kind == "add":
                state[table] += (n + 1) * counts
            results.append(
                {
                    "get": [state[table][index] for index in indices],
                    "add": np.split(state[table].copy(), self.ranks),
                    "shared": [(n + 1) * counts] * self.ranks,
                }[kind]
            )
        return results

    def some_calls(self):
        count = len(self.calls)
        return self.own.permutation(count)[: self.own.integers(1, count + 1)].tolist()


def drawn_programs(group):
    for seed in range(PROGRAMS):
        program = Program(seed, group, ["get", "add", "shared"])
        returned = program.some_calls()
        # The ranks may differ in this, since the last call's result is needed by all.
        returned += [len(program.calls) - 1] * (seed % 2)

        def step(*arguments, program=program, returned=returned):
            results = program.run(*arguments)
            return [results[n] for n in returned]

        step = mx.compile(step) if program.own.random() < 0.7 else step
        wanted = [program.serial()[n][group.rank()].tolist() for n in returned]
        for _ in range(2):
            found = step(*program.arguments())
            assert [a.tolist() for a in found] == wanted, seed


def drawn_gradients(group):
    for seed in range(PROGRAMS):
        program = Program(seed, group, ["get", "get", "add"])
        orders = [np.random.default_rng([seed, r, 1]) for r in range(group.size())]
        count = len(program.calls)
        used = [rng.permutation(count)[: rng.integers(1, count + 1)] for rng in orders]

        own_calls = used[group.rank()]

        def loss(*arguments, program=program, used=own_calls):
            results = program.run(*arguments)
            return sum(mx.square(results[n]).sum() for n in used) / 2

        wanted = np.zeros_like(program.start)
        for rank, calls in enumerate(used):
            for n in calls:
                kind, table = program.calls[n]
                rows = (
                    program.indices[rank][n]
                    if kind == "get"
                    else rank * ROWS + np.arange(ROWS)
                )
                np.add.at(wanted[table], rows, program.serial()[n][rank])
        gradient = mx.grad(loss)
        gradient = mx.compile(gradient) if program.own.random() < 0.5 else gradient
        for _ in range(2):
            found = gradient(*program.arguments())
            found = {n: found[n].tolist() for n in program.own.permutation(3)}
            own = np.split(wanted, group.size(), 1)[group.rank()]
            assert [found[n] for n in range(3)] == own.tolist(), seed


def a_rank_that_makes_another_call_first(group):
    """Rank 1 differentiates the second read, and the others the first."""
    if MLX < (0, 32, 1):
        return

    def loss(table):
        pair = [mx.zeros(ROWS), table] if group.rank() == 1 else [table, mx.zeros(ROWS)]
        return sum(
            sharded_get(t + 0 * mx.stop_gradient(table), [0]).sum() for t in pair
        )

    with pytest.raises(ValueError, match="The ranks differ in the exchange"):
        mx.eval(mx.grad(loss)(tables()[0]))
    assert scatter([0], [0], 1).item() == group.size()


def a_wait_leaves_other_threads_running(group):
    """Rank 1 comes only once a second thread of rank 0 has run during the wait."""

    def total(x):
        return sharded_get(x, mx.array([0]), max_updates=1).sum()

    def late(name, call):
        has_run = Path(f"thread ran in {name}")
        if group.rank() == 0:
            threading.Timer(0.2, has_run.touch).start()
        deadline = time.monotonic() + 60
        while group.rank() == 1 and not has_run.exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return call()

    mx.eval(late("vmap", lambda: mx.vmap(total)(mx.ones((2, 1)))))
    mx.eval(late("grad", lambda: mx.grad(total)(mx.ones(1))))
