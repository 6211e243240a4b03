"""Gives a result derivatives of its own, in place of those of the steps that made it.

The steps' derivatives may overflow, cancel or be NaN where the true ones are not.
"""

from collections.abc import Callable, Sequence

import mlx.core as mx

from .. import _ext
from . import compat
from .options import Options
from .types import StreamOrDevice


def with_derivatives(
    value: mx.array,
    inputs: Sequence[mx.array],
    constants: Sequence[mx.array],
    jvp: Callable[..., mx.array],
    vjp: Callable[..., Sequence[mx.array]],
    options: Options,
) -> mx.array:
    """Returns `value`, as a function of `inputs` with these rules.

    A rule is called with the value, the inputs, the constants, and then a tangent for
    each input or the value's cotangent. It must use no other array, since `mx.vmap`
    replaces them.
    """
    if not _ext.is_tracing():
        return value
    return _ext.with_derivatives(
        value,
        list(inputs),
        list(constants),
        lambda arrays: [jvp(*arrays)],
        lambda arrays: list(vjp(*arrays)),
        _ext.checked_stream(options.op, options.stream),
    )


def weighted(weights: mx.array, changes: mx.array, stream: StreamOrDevice) -> mx.array:
    """Their product, which is 0 for a weight of 0 even if the change is not finite."""
    is_unused = mx.equal(weights, 0, stream=stream)
    return mx.multiply(
        weights, compat.where(is_unused, 0, changes, stream), stream=stream
    )
