"""Refuses the backends of `mx.distributed` that would give a wrong result."""

import os

import mlx.core as mx

from ... import _ext
from ..._core.abi import MLX_VERSION
from ..._core.releases import numbers

# By the names that `mlx.launch` uses: the first release with a fault, the first without
# it, and what it is.
_FAULTS = {
    "jaccl": ("0.31.2", "0.32.0", "has a race in all_sum, which gives wrong sums"),
    "jaccl-ring": ("0.32.1", "0.32.3", "loses half of the data in an all_gather"),
}


def check_backend(op: str, group: mx.distributed.Group) -> None:
    """Each rank raises by itself, since a faulty backend could garble a handshake."""
    backend = _ext.backend_of(group)
    if backend == "nccl":
        raise ValueError(
            f"[{op}] The nccl backend needs a CUDA stream, which this package cannot "
            'use. Pass the group of mx.distributed.init(backend="ring").'
        )
    # Only these settings tell JACCL's ring from its mesh.
    if backend == "jaccl" and {"JACCL_RING", "MLX_JACCL_RING"} & os.environ.keys():
        backend = "jaccl-ring"
    if backend in _FAULTS:
        first, fixed, fault = _FAULTS[backend]
        if numbers(first) <= numbers(MLX_VERSION) < numbers(fixed):
            raise ValueError(
                f"[{op}] In MLX {MLX_VERSION}, the {backend} backend {fault}. Upgrade "
                f"MLX to {fixed} or later, or use the ring backend."
            )
