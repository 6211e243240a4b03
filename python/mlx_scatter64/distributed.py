"""Scatter across the ranks of `mx.distributed`."""

from ._ops.distributed import scatter

__all__ = ["scatter"]
