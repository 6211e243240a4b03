"""A scatter whose updates come from all the processes of an `mx.distributed` group."""

from ._ops.distributed import scatter

__all__ = ["scatter"]
