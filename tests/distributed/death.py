"""A scenario that no rank finishes."""

import os
import signal

import mlx.core as mx

import mlx_scatter64 as s64


def the_last_rank_dies(group):
    x = s64.distributed.scatter(mx.zeros(2, mx.int64), [0], [1])
    assert x.tolist() == [group.size(), 0]
    if group.rank() == group.size() - 1:
        os.kill(os.getpid(), signal.SIGKILL)
    mx.eval(s64.distributed.scatter(x, [0], [1]))
