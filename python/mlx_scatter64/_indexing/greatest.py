"""The greatest value in an index array."""

import mlx.core as mx

from .. import _ext
from .._core.convert import filled
from .._core.options import Options
from .parser import ParsedIndex

# From this size on, a pass over an array costs more than a call does.
LARGE_SIZE = 2**16


def greatest_of(indices: mx.array, options: Options) -> mx.array:
    """Like `mx.max`, which on the CPU uses one thread, and on x86 no vectors."""
    op, stream = options.op, options.stream
    if indices.size < LARGE_SIZE or not options.is_on_cpu():
        return mx.max(indices, stream=stream)
    # A scatter of every value into one slot.
    plain = Options(op, stream)
    least = filled((1,), mx.iinfo(indices.dtype).min, indices.dtype, plain)
    index = ParsedIndex([filled(indices.shape, 0, mx.int32, plain)])
    kind, maximum = _ext.CallKind.SCATTER, _ext.Reduction.MAXIMUM
    [greatest] = _ext.build_call(kind, maximum, least, index, indices, None, plain)
    return mx.squeeze(greatest, stream=stream)
