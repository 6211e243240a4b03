"""From no two updates sharing a slot to all of them, at awkward sizes."""

import numpy as np
import pytest

from reference import ALL, ENGINES, METHODS, check, check_random

pytestmark = pytest.mark.usefixtures("stream")

COUNT = 3000
PATTERNS = {
    "none": lambda rng: rng.permutation(COUNT),
    "pairs": lambda rng: np.arange(COUNT) // 2,
    "runs-of-7": lambda rng: np.arange(COUNT) // 7,
    "runs-of-64": lambda rng: np.arange(COUNT) // 64,
    "alternating": lambda rng: np.arange(COUNT) % 2,
    "one-for-each-lane": lambda rng: np.arange(COUNT) % 32,
    "uniform": lambda rng: rng.integers(0, 100, COUNT),
    "zipf": lambda rng: rng.zipf(1.2, COUNT) % 500,
    "all": lambda rng: np.zeros(COUNT, int),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.races
def test_collision_patterns(pattern, method):
    rng = np.random.default_rng(1)
    index = PATTERNS[pattern](rng).astype(np.int32)
    # Outputs that are just large enough, and far larger than the updates.
    for slots in (index.max() + 1, 4 * COUNT):
        check_random(method, rng, (slots,), index)


@pytest.mark.parametrize("low", [2**27 - 1, 2**28 - 1, 2**32 - 1])
@pytest.mark.parametrize("excess", [-1, 0, 1])
def test_32_low_words_whose_sum_only_just_carries(low, excess):
    updates = np.tile([low + 32 + excess] + [low] * 31, 8)
    for index in (np.zeros(256, int), np.arange(256) // 32):
        check("add", np.zeros(5000, np.int64), index, updates)


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("width", [2, 32, 64, 256, 1024])
def test_sizes_around_simd_and_threadgroup_widths(width, method):
    rng = np.random.default_rng(width)
    for size in (width - 1, width, width + 1):
        check_random(method, rng, (3,), rng.integers(0, 3, size))
        check_random(method, rng, (5000,), rng.integers(0, 3, size))
        check_random(method, rng, (size,), rng.integers(0, size, 300))
        check_random(method, rng, (3, size), rng.integers(0, 3, 5))
        check_random(method, rng, (3, 4), (ALL, rng.integers(0, 4, size)))


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize(
    "shape", [(5,), (300,), (300_000,), (9, 6), (3000, 40)], ids=str
)
def test_several_updates_for_each_thread(shape, method):
    rng = np.random.default_rng(2)
    count = 140_001 // np.prod(shape[1:], dtype=int)
    # Stretches of one slot, some out of range, between scattered ones.
    index = np.repeat(rng.integers(0, shape[0] + 2, count), 700)[:count]
    index = np.where(rng.random(count) < 0.2, rng.integers(0, shape[0], count), index)
    check_random(method, rng, shape, index.astype(np.int32))


@pytest.mark.parametrize("shape", [(600_000,), (30_000, 20), (800, 800)], ids=str)
@pytest.mark.races
def test_outputs_larger_than_the_cache(shape):
    rng = np.random.default_rng(3)
    index = rng.integers(-2 * shape[0], 2 * shape[0], 1100)
    check_random(
        "add", rng, shape, (index, index[::-1].copy()) if 800 in shape else index
    )
