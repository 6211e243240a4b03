"""Scenarios with the simulator's stand-ins for the backends that cannot run here."""

import os
import re
from unittest import mock

import mlx.core as mx
import pytest
from safety import zeros

from mlx_scatter64 import _ext
from mlx_scatter64._ops.distributed import backends
from mlx_scatter64.distributed import scatter, sharded_get, sharded_scatter


def stand_in(name, group, *options):
    from metalsim import _host

    return getattr(_host, f"{name}_group")(group, *options)


def calls(group, size):
    x, index = zeros(size), [group.rank()] * size
    return [
        lambda: scatter(x, index, 1, group=group),
        lambda: scatter(x, index, 1, group=group, max_updates=size),
        lambda: sharded_scatter(x, index, 1, group=group),
        lambda: sharded_get(x, index, group),
    ]


def assert_it_works(ranks):
    found = scatter(zeros(ranks.size()), [ranks.rank()], 7, group=ranks)
    assert found.tolist() == [7] * ranks.size()


def a_gather_that_loses_half_of_its_data(group):
    """All the values that are lost are zeros, as those of a stale buffer may be."""
    for lossy_bytes, size in [(0, 2), (1000, 125), (1000, 2**12)]:
        for call in calls(stand_in("jaccl", group, lossy_bytes), size):
            with pytest.raises(RuntimeError, match=r"^\[distributed.*\] .* lost part"):
                call()
    assert_it_works(stand_in("jaccl", group, 1000))


def backends_that_are_refused_by_name(group):
    assert _ext.backend_of(group) == "ring"
    for name, settings, refused in [
        ("jaccl", {}, ["0.31.2"]),
        ("jaccl-ring", {"MLX_JACCL_RING": "1"}, ["0.32.1", "0.32.2.dev1"]),
    ]:
        faulty = stand_in("jaccl", group)
        for version in [
            "0.31.1",
            "0.31.2",
            "0.32.0",
            "0.32.1",
            "0.32.2.dev1",
            "0.32.3",
        ]:
            with (
                mock.patch.object(backends, "MLX_VERSION", version),
                mock.patch.dict(os.environ, settings),
            ):
                assert_it_works(group if version in refused else faulty)
                pattern = rf"In MLX {re.escape(version)}, the {name} backend .* Upgrade"
                for call in calls(faulty, 2) if version in refused else []:
                    with pytest.raises(ValueError, match=pattern):
                        call()
    with pytest.raises(ValueError, match="The nccl backend"):
        assert_it_works(stand_in("nccl", group))


def an_exchange_too_large_for_mpi(group):
    mpi = stand_in("mpi", group)
    # Only rank 0 is at fault, and it sends nothing.
    shape = (2**16, 2**15) if group.rank() == 0 else (1, 1)
    x = mx.broadcast_to(mx.array(0, mx.int8), shape)
    with pytest.raises(
        ValueError, match=rf"send {2**31} elements, and the mpi backend"
    ):
        # A GPU may refuse buffers of this size first.
        scatter(x, [0], 1, group=mpi, stream=mx.cpu)
    assert_it_works(mpi)
