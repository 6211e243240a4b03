"""A stable sort by one or more columns."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx

from .. import _ext
from .._core.dtypes import is_numpy
from .._core.memory import within_memory
from .._core.options import checked_flag, checked_options
from .._core.types import StreamOrDevice, Values
from .key_columns import as_key_list


def argsort(
    keys: Values | tuple[Values, ...],
    descending: bool | Sequence[bool] = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """The rows in order of their keys, as int32. Equal keys keep their order.

    Args:
        keys: A vector of any real dtype or of bools, a tuple of such columns, or a
            matrix with a key in each row. The first column is the most significant.
        descending: Whether greater keys come first: one bool, or one for each column.
            Either way NaN comes last.
        stream: The stream or device to run on.

    Example:
        >>> argsort([2**40, -1, 2**40]).tolist()
        [1, 0, 2]
        >>> argsort(([1, 0, 1], [0.5, 0.1, 0.9]), descending=(False, True)).tolist()
        [1, 2, 0]
    """
    op = "argsort"
    options = checked_options(op, stream=stream, has_fixed_shapes=True)
    listed = as_key_list(keys, options, allows_floats=True)
    flags = _checked_directions(descending, listed.width)
    order = _ext.argsort(listed.arrays, flags, _ext.checked_stream(op, stream))
    return within_memory(op, [order], *listed.arrays)[0]


def _checked_directions(descending: Any, columns: int) -> list[bool]:
    if is_numpy(descending, "ndarray"):
        descending = descending.tolist()
    given = (
        descending if isinstance(descending, list | tuple) else [descending] * columns
    )
    if len(given) != columns:
        raise ValueError(
            f"[argsort] descending has length {len(given)}, and keys has {columns} "
            "columns. Pass one bool, or one for each column."
        )
    return [checked_flag("argsort", "descending", flag) for flag in given]
