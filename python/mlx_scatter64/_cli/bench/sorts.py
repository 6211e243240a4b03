"""`argsort`, beside MLX's own."""

import mlx.core as mx

from ..._ops.argsort import argsort
from .contenders import OURS, evaluated, stock_name
from .timing import Contender


def sort_contenders(keys: mx.array) -> list[Contender]:
    wanted = evaluated(mx.sort(keys, stream=mx.cpu))

    def is_right(order: mx.array) -> bool:
        with mx.stream(mx.cpu):
            return bool(mx.array_equal(keys[order], wanted))

    return [
        Contender(OURS, lambda: evaluated(argsort(keys)), is_right),
        Contender(stock_name(), lambda: evaluated(mx.argsort(keys)), is_right),
    ]
