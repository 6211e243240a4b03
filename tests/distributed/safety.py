"""Scenarios in which a rank is wrong, late or forgetful."""

import re
import sys
import time
import zlib
from pathlib import Path

import mlx.core as mx
import pytest

from mlx_scatter64.distributed import scatter, sharded_get, sharded_scatter
from mlx_versions import MLX


def zeros(*shape):
    return mx.zeros(shape, mx.int64)


def assert_all_raise(group, call, kind, pattern):
    """All ranks get the same error, and their next call is right."""
    with pytest.raises(kind, match=pattern) as raised:
        mx.eval(call(int(group.rank() == 1)))
    checksum = zlib.crc32(str(raised.value).encode())
    found = scatter(zeros(group.size()), [group.rank()], [checksum])
    assert found.tolist() == [checksum] * group.size()


# What the error names, and a call whose argument is 1 on rank 1 and otherwise 0.
DISAGREEMENTS = [
    ("reduction", "maximum", lambda r: scatter(zeros(3), [r], 5, ["add", "max"][r])),
    (
        "dtype",
        "float32",
        lambda r: scatter(mx.zeros(3, [mx.int32, mx.float32][r]), [r], 5),
    ),
    ("axis", "1", lambda r: scatter(zeros(2, 2), [0], 5, "set", axis=r)),
    ("shape", "(4,)", lambda r: scatter(zeros(3 + r), [r], 5)),
    ("shape", "(0,)", lambda r: scatter(zeros(1 - r), [0], 5)),
    ("shape", "(3, 2)", lambda r: scatter(zeros(2 + r, 3 - r), [0], 5)),
    ("max_updates", "2", lambda r: scatter(zeros(3), [r], 5, max_updates=1 + r)),
    (
        "max_updates",
        "None",
        lambda r: scatter(zeros(3), [r], 5, max_updates=[1, None][r]),
    ),
    (
        "deterministic",
        "True",
        lambda r: scatter(mx.ones(3), [r], 5, max_updates=1, deterministic=bool(r)),
    ),
    ("shape", "(4,)", lambda r: sharded_scatter(zeros(3 + r), [r], 5)),
    (
        "reduction",
        "set",
        lambda r: sharded_scatter(zeros(3), [r], 5, ["add", "set"][r]),
    ),
    (
        "max_updates",
        "7",
        lambda r: sharded_get(zeros(3), [r], max_updates=[None, 7][r]),
    ),
    ("dtype", "int8", lambda r: sharded_get(mx.zeros(3, [mx.uint8, mx.int8][r]), [r])),
    (
        "the function",
        "distributed.sharded_scatter",
        lambda r: [scatter, sharded_scatter][r](zeros(3), [r], 5),
    ),
]


def ranks_that_disagree(group):
    for name, value, call in DISAGREEMENTS:
        pattern = (
            rf"The ranks differ in {name}: (.*; )?{re.escape(value)} on rank 1[.;]"
        )
        assert_all_raise(group, call, ValueError, pattern)

    def batched(r):
        return mx.vmap(lambda u: scatter(zeros(3), [0], u))(zeros(2 + r))

    assert_all_raise(group, batched, ValueError, r"vmap\(3\) on rank 1")
    many_axes = [1] * 200
    assert_all_raise(
        group, lambda r: scatter(zeros(*many_axes, 1 + r), [0], 1), ValueError, "differ"
    )


def names_for_one_thing_agree(group):
    r = group.rank() % 2
    options = {"axis": -r, "mode": ["drop", "clip"][r], "deterministic": bool(r)}
    found = scatter([1.0], [0], [2], ["mul", "multiply"][r], **options)
    assert found.item() == 2 ** group.size()


class Unreadable:
    def __mlx_array__(self):
        raise OSError("no \N{SNOWMAN} " + "x" * 2000)


BAD_ARGUMENTS = [
    (
        IndexError,
        "Index 9 is out of range",
        lambda r: scatter(zeros(3), [9 * r], 1, mode="raise"),
    ),
    (
        IndexError,
        "Index 99 is out of range",
        lambda r: sharded_get(zeros(3), [99 * r], mode="raise"),
    ),
    (
        IndexError,
        "indices must hold integers",
        lambda r: sharded_scatter(zeros(3), [[0], [0.5]][r], 1),
    ),
    (
        ValueError,
        "Unknown reduction",
        lambda r: scatter(zeros(3), [0], 1, ["add", "mean"][r]),
    ),
    (
        ValueError,
        "Unknown mode",
        lambda r: scatter(zeros(3), [0], 1, mode=["drop", "x"][r]),
    ),
    (ValueError, r".*\(3\)", lambda r: scatter(zeros(3), [0, 0], [1] * (2 + r))),
    (
        ValueError,
        "There are 3 indices, and max_updates is 2",
        lambda r: scatter(zeros(3), [0] * (2 + r), 1, max_updates=2),
    ),
    (
        ValueError,
        "There are 3 indices",
        lambda r: sharded_scatter(zeros(3), [0] * (2 + r), 1, max_updates=2),
    ),
    (
        ValueError,
        "There are 3 indices",
        lambda r: sharded_get(zeros(3), [0] * (2 + r), max_updates=2),
    ),
    (
        TypeError,
        "Cannot use str 'cpu' as a stream",
        lambda r: scatter(zeros(3), [0], 1, stream=[None, "cpu"][r]),
    ),
    (
        RuntimeError,
        r"OSError\('no \\u2603",
        lambda r: scatter(zeros(3), [0], [1, Unreadable()][r]),
    ),
]


def a_rank_with_bad_arguments(group):
    for kind, reason, call in BAD_ARGUMENTS:
        assert_all_raise(group, call, kind, f"The call failed on rank 1: {reason}")
    pattern = r"on ranks 0.* and \d\. On rank 0: Index 5"
    assert_all_raise(
        group, lambda r: scatter([0], [5 + r], 1, mode="raise"), IndexError, pattern
    )


def errors_in_compiled_calls(group):
    if MLX < (0, 32, 1):
        # These cannot recover from an error during an evaluation.
        return
    step = mx.compile(lambda x, index: scatter(x, index, 1, max_updates=2))
    index = mx.array([0, 1])
    for _ in range(2):
        # In the second round, only a rank with bad arguments traces the function.
        assert_all_raise(
            group, lambda r: step(zeros(3 + r), index), ValueError, "shape"
        )
        assert_all_raise(
            group, lambda r: step(zeros(3), mx.arange(2 + r)), ValueError, "3 indices"
        )
        assert step(zeros(3), index).tolist() == [group.size(), group.size(), 0]


def a_result_that_is_never_evaluated(group):
    def batched(x, index, value):
        return mx.vmap(lambda u: scatter(x, index, u))(mx.array([value]))[0]

    def few(x, index, value):
        return scatter(x, index, value, max_updates=1)

    def differentiated(x, index, value):
        function = mx.value_and_grad(lambda x: scatter(x, index, value)[0])
        return function(x.astype(mx.float32))[0][None]

    for function in (scatter, few, batched, differentiated, sharded_scatter):
        results = [function(zeros(1), [0], step) for step in (1, 10, 100)]
        owns_slot = function is not sharded_scatter or group.rank() == 0
        for step in (2, 0) if group.rank() else (1,):
            assert results[step].item() == 10**step * group.size() * owns_slot


def a_late_rank(group):
    """MLX schedules nothing that follows the exchange until all ranks have come.

    Otherwise a GPU would be left waiting. The pause only lets that fault show.
    """

    def call(x, updates):
        return scatter(x, [0], updates + 1) + 1

    for name, function in [("plain", call), ("compiled", mx.compile(call))]:
        has_come = Path(f"{name} on {mx.default_device().type.name}")
        if group.rank() == 1:
            time.sleep(0.3)
            has_come.touch()
        result = function(zeros(1), zeros(1))
        mx.async_eval(result)
        assert has_come.exists()
        assert result.item() == group.size() + 1


def inputs_from_other_streams_and_collectives(group):
    other = mx.new_stream(mx.default_device())

    @mx.compile
    def call(x):
        ranks = mx.distributed.all_sum(mx.add(x, 1, stream=other), stream=mx.cpu)
        return scatter(x, [0], ranks, stream=mx.cpu) + 1

    assert call(zeros(1)).item() == group.size() ** 2 + 1


def the_simulator_refuses_a_gpu_that_waits_for_a_rank(group):
    if "metalsim" not in sys.modules:
        return
    total = mx.distributed.all_sum(zeros(1), stream=mx.cpu)
    with pytest.raises(RuntimeError, match="would wait on the GPU for another rank"):
        mx.eval(mx.add(total, 1, stream=mx.gpu))
    assert sys.modules["metalsim"].take_fault()
