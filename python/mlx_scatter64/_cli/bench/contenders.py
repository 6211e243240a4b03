"""The contenders that run on MLX: this package, and MLX's own scatter.

Each returns a new array, and leaves the workload's array unchanged.
"""

from collections.abc import Callable
from typing import Any

import mlx.core as mx

from ..._ops.at import at
from .timing import Contender
from .workloads import Workload

OURS = "ours"


def evaluated(result: Any) -> Any:
    mx.eval(result)
    return result


def on_mlx(name: str, work: Workload, call: Callable[[], mx.array]) -> Contender:
    return Contender(name, lambda: evaluated(call()), work.is_right)


def our_call(work: Workload, **options: object) -> mx.array:
    """The workload as a call to this package, not yet evaluated."""
    method: Callable[..., mx.array] = getattr(at(work.x)[work.index], work.method)
    return method(work.updates, **options)


def ours(work: Workload, name: str = OURS, **options: object) -> Contender:
    return on_mlx(name, work, lambda: our_call(work, **options))


def stock_name() -> str:
    """Names a contender that is MLX's own op, on the default device."""
    return f"stock MLX, {mx.default_device().type.name.upper()}"


def stock(name: str, work: Workload, device: mx.DeviceType) -> Contender:
    """The contender that uses MLX's own scatter."""
    return on_mlx(name, work, lambda: work.with_stock_mlx(device))
