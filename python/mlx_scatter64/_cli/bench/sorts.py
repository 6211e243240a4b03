"""The sort that groups, atomics and products rely on, beside MLX's own."""

import mlx.core as mx

from ... import _ext
from .contenders import OURS, evaluated, stock_name
from .timing import Contender


def our_sort(keys: mx.array) -> mx.array:
    """The positions of a vector of integers, in a stable order."""
    stream = mx.default_stream(mx.default_device())
    return _ext.sort_keys("bench", mx.expand_dims(keys, -1), stream)[0]


def sort_contenders(keys: mx.array) -> list[Contender]:
    wanted = evaluated(mx.sort(keys, stream=mx.cpu))

    def is_right(order: mx.array) -> bool:
        with mx.stream(mx.cpu):
            return bool(mx.array_equal(keys[order], wanted))

    return [
        Contender(OURS, lambda: evaluated(our_sort(keys)), is_right),
        Contender(stock_name(), lambda: evaluated(mx.argsort(keys)), is_right),
    ]
