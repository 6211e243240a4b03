"""NumPy's `nonzero`, with JAX's fixed size."""

import mlx.core as mx

from .._core.arguments import checked_int32, checked_size
from .._core.convert import Converter
from .._core.options import checked_options
from .._core.types import StreamOrDevice, Values
from .._indexing.nonzero import nonzero_coordinates


def nonzero(
    x: Values,
    size: int | None = None,
    fill_value: int | tuple[int, ...] = 0,
    stream: StreamOrDevice = None,
) -> tuple[mx.array, ...]:
    """The int32 coordinates of the elements that are not zero, in row-major order.

    Args:
        x: An array of any dtype, with at least one axis.
        size: The length of each result. The call is then lazy, and the lists are cut
            short or padded. By default `x` is evaluated, to count its elements.
        fill_value: What to pad with: one int, or a tuple with one for each axis.
        stream: The stream or device to run on.

    Returns:
        One array for each axis of `x`.

    Example:
        >>> [axis.tolist() for axis in nonzero([[0, 5], [7, 0]])]
        [[0, 1], [1, 0]]
    """
    op = "nonzero"
    options = checked_options(op, stream=stream)
    array = Converter(
        "x", None, options, floats_as=mx.float64, may_round_ints=True
    ).array(x)
    if array.ndim == 0:
        raise ValueError(f"[{op}] x has shape (), and so no axis. Reshape it to (1,).")
    if size is not None:
        size = checked_size(op, "size", size)
    given = fill_value if isinstance(fill_value, tuple) else (fill_value,) * array.ndim
    if len(given) != array.ndim:
        raise ValueError(
            f"[{op}] A fill_value of length {len(given)} does not suit x of shape "
            f"{array.shape}. Pass one int, or one for each axis."
        )
    fills = [checked_int32(op, "fill_value", fill) for fill in given]
    return tuple(nonzero_coordinates(array, size, fills, options, "pass size"))
