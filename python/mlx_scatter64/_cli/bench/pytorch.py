"""The contenders that run on PyTorch.

PyTorch is optional, so import this module only where an ImportError is acceptable.
"""

import functools
from collections.abc import Callable

import mlx.core as mx
import torch

from ..._core.dtypes import dtype_name
from .timing import Contender
from .workloads import Workload

_REDUCTIONS = {"add": "sum", "maximum": "amax", "multiply": "prod"}


def has_mps() -> bool:
    return bool(torch.backends.mps.is_available())


def _tensor(array: mx.array) -> torch.Tensor:
    dtype = getattr(torch, dtype_name(array.dtype))
    return torch.frombuffer(array, dtype=dtype).reshape(array.shape).clone()


def expanded(index: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Repeats an index of rows for each element of `like`, as `scatter` needs."""
    return index.long().reshape(-1, *[1] * (like.ndim - 1)).expand_as(like)


def contenders(work: Workload, device: str) -> list[Contender]:
    """One contender for each PyTorch function that can compute the workload.

    Some need int64 indices. That conversion is not timed.
    """
    x, index, updates = (
        _tensor(array).to(device) for array in (work.x, work.index, work.updates)
    )
    wanted = _tensor(work.wanted)
    index64 = index.long()
    full = expanded(index64, updates)
    calls: dict[str, Callable[[], torch.Tensor]] = {}
    if work.method == "set":
        calls["index_copy"] = lambda: x.index_copy(0, index64, updates)
        calls["scatter"] = lambda: x.scatter(0, full, updates)
    else:
        name = _REDUCTIONS[work.method]
        calls["scatter_reduce"] = lambda: x.scatter_reduce(0, full, updates, name)
        if work.method == "add":
            calls["index_add"] = lambda: x.index_add(0, index, updates)
        else:
            calls["index_reduce"] = lambda: x.index_reduce(0, index, updates, name)

    def run(call: Callable[[], torch.Tensor]) -> torch.Tensor:
        result = call()
        getattr(torch, device).synchronize()
        return result

    return [
        Contender(
            f"PyTorch {name}",
            functools.partial(run, call),
            lambda result: torch.equal(result.cpu(), wanted),
        )
        for name, call in calls.items()
    ]
