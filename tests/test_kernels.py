"""Every specialisation of the shaders is built and run.

On a Mac they go through Apple's compiler.
"""

import re

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from mlx_scatter64 import _check_cases
from mlx_scatter64._ext import metal_kernels, metal_plan
from reference import DTYPES, METHODS, check, check_random

KERNELS = {kernel.name: kernel for kernel in metal_kernels()}
WIDE = {name for name in KERNELS if name.endswith("long>")}
# A plan assumes aligned inputs. The tests below have unaligned ones too.
REALIGNING = {name for name in KERNELS if "Store<uchar>" in name}


def planned(result):
    return set(re.findall(r"^(.*>):", metal_plan(result), re.MULTILINE))


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_builds(name):
    assert KERNELS[name].build() is None


def test_the_check_command_runs_every_kernel_with_32_bit_offsets():
    used = set()
    for case in _check_cases.cases():
        used |= planned(case.problem().scatter())
    assert used == set(KERNELS) - WIDE - REALIGNING


@pytest.fixture(scope="module")
def far_apart():
    """Bytes, and unaligned int64s, that span 2 GiB of a buffer."""
    mx.clear_cache()
    words = mx.full((2**11 + 1, 2**18), 0x03030303, mx.uint32)
    words[-1, :2] = 1
    views = (
        words.view(mx.uint8)[:: 2**10, 0],
        words.flatten()[1:-1].view(mx.int64)[:: 2**27],
    )
    mx.eval(views)
    return views


@pytest.mark.usefixtures("stream")
def test_every_kernel_with_64_bit_offsets(far_apart):
    index, unaligned = far_apart
    assert index.tolist() == [3, 3, 1]
    repeated = mx.broadcast_to(index, (300, 3))
    mx.eval(repeated)
    rng = np.random.default_rng(0)
    used = set()
    for shape, where in [((50,), index), ((5,), repeated), ((4,) * 5, (index,) * 5)]:
        for method in METHODS:
            for dtype in DTYPES:
                check_random(method, rng, shape, where, dtype)
                x = mx.zeros(shape, getattr(mx, dtype))
                used |= planned(getattr(s64.at(x)[where], method)(1))
    check("add", np.arange(3), np.arange(3), unaligned)
    # To run this one takes an operand that spans 16 GiB.
    assert WIDE - REALIGNING - used == {"direct<Store<ulong>, long>"}
