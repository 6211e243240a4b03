"""A sum of weighted rows that are read through indices, as in a graph layer."""

import mlx.core as mx

from ..._ops.segments.functions import segment_sum
from ..._ops.segments.grouped import Segments
from .contenders import OURS, evaluated, stock_name
from .timing import Contender

WIDTH, DEGREE = 64, 16


def fused_contenders(elements: int) -> list[Contender]:
    """The values are small whole numbers, so that every sum is exact."""
    edges = elements // WIDTH
    nodes = edges // DEGREE
    keys = mx.random.split(mx.random.key(0), 4)
    sources, targets = (mx.random.randint(0, nodes, [edges], key=k) for k in keys[:2])
    table = mx.random.randint(-9, 9, [nodes, WIDTH], key=keys[2]).astype(mx.float32)
    weights = mx.random.randint(1, 4, [edges], key=keys[3]).astype(mx.float32)
    grouped = Segments.from_ids(targets, nodes)
    mx.eval(sources, table, weights, grouped)

    def with_stock_mlx() -> mx.array:
        return mx.zeros_like(table).at[targets].add(table[sources] * weights[:, None])

    def ours(ids: mx.array | Segments) -> mx.array:
        return segment_sum(table, ids, nodes, indices=sources, weights=weights)

    with mx.stream(mx.cpu):
        wanted = evaluated(with_stock_mlx())

    def is_right(result: mx.array) -> bool:
        return bool(mx.array_equal(result, wanted, stream=mx.cpu))

    return [
        Contender(OURS, lambda: evaluated(ours(grouped)), is_right),
        Contender("ours, from plain ids", lambda: evaluated(ours(targets)), is_right),
        Contender(stock_name(), lambda: evaluated(with_stock_mlx()), is_right),
    ]
