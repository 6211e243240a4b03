"""Scatters and reads that the processes of an `mx.distributed` group make together."""

from ._ops.distributed.functions import scatter, sharded_get, sharded_scatter

__all__ = ["scatter", "sharded_get", "sharded_scatter"]
