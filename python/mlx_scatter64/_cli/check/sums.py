"""The cases of `check` for sums that start from one value in every slot."""

import random
from collections import Counter
from dataclasses import dataclass

import mlx.core as mx

from ..._core.dtypes import dtype_name
from ..._ops.at import at
from .problem import Problem

_USED_SLOTS = 100
# Over 512, or the CPU would round as NumPy does. Even, so that float32 holds the sum.
_COUNT = 600


@dataclass(frozen=True)
class CountCase:
    """Adds ones to a value so large that float32 rounds each of them away.

    The count survives only if the GPU's atomic add rounds as its `+` does.
    """

    dtype: mx.Dtype
    slots: int
    start: int

    def __str__(self) -> str:
        return f"add, {dtype_name(self.dtype)}, ones onto {self.slots} large values"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        index = rng.choices(range(self.slots), k=_USED_SLOTS) * _COUNT
        rng.shuffle(index)
        counts = Counter(index)
        x = mx.broadcast_to(mx.array(self.start, self.dtype), (self.slots,))
        mx.eval(x)
        selection = at(x)[mx.array(index)]
        wanted = [self.start + counts[slot] for slot in range(self.slots)]
        return Problem(lambda: selection.add(1), [*wanted])


COUNT_CASES = [
    CountCase(mx.float32, 9001, 2**24),
    CountCase(mx.float32, 37, 2**24),
    CountCase(mx.int64, 9001, 2**62 - 1),
]
