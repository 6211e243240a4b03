"""The options of a call, which are checked once and then passed along whole."""

from typing import NamedTuple, get_args

from .. import _ext
from .dtypes import is_bool
from .messages import describe
from .types import Mode, StreamOrDevice

_MODES = get_args(Mode)
_STREAM_TYPES = get_args(StreamOrDevice)


class Options(NamedTuple):
    """The extension reads these by name, into those of mlx_scatter64/core/options.h.

    Make one from a user's arguments with `checked_options`.
    """

    # The name that the user called. Errors begin with it.
    op: str
    stream: StreamOrDevice = None
    mode: Mode = "drop"
    unique_indices: bool = False
    indices_are_sorted: bool = False
    deterministic: bool = False
    # True if Python used the present shapes to build the call. A shapeless compile
    # would leave it stale, and so is rejected.
    has_fixed_shapes: bool = False
    # False if a negative index is out of range, instead of counting from the end.
    # Python deals with this one, by changing the index.
    wraps_negatives: bool = True
    # False if the operand holds the identity wherever it is updated, only as a place
    # to start from. It then gets no share of a tie's gradient, and no place in a mean.
    include_self: bool = True

    def without_raise(self) -> "Options":
        """For indices whose bounds are checked already, to save evaluating them."""
        return self._replace(mode="drop") if self.mode == "raise" else self


def checked_options(
    op: str,
    *,
    stream: StreamOrDevice,
    mode: Mode = "drop",
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    deterministic: bool = False,
    wrap_negative_indices: bool = True,
    has_fixed_shapes: bool = False,
) -> Options:
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(
            f"[{op}] Unknown mode: {describe(mode)}. Use 'drop', 'clip' or 'raise'."
        )
    # Most calls leave these alone, and should not pay for three function calls.
    if not (unique_indices is indices_are_sorted is deterministic is False):
        unique_indices = checked_flag(op, "unique_indices", unique_indices)
        indices_are_sorted = checked_flag(op, "indices_are_sorted", indices_are_sorted)
        deterministic = checked_flag(op, "deterministic", deterministic)
    wraps = wrap_negative_indices is True or checked_flag(
        op, "wrap_negative_indices", wrap_negative_indices
    )
    if stream is not None:
        _check_stream(op, stream)
    # By position, because keywords would make a tiny call about 5% slower to build.
    return Options(
        op,
        stream,
        mode,
        unique_indices,
        indices_are_sorted,
        deterministic,
        has_fixed_shapes or mode == "raise" or not wraps,
        wraps,
    )


def checked_flag(op: str, name: str, flag: object) -> bool:
    if not is_bool(flag):
        raise TypeError(
            f"[{op}] Cannot use {describe(flag)} as {name}. Pass True or False."
        )
    return bool(flag)


def _check_stream(op: str, stream: StreamOrDevice) -> None:
    """Runs before any of MLX's own ops gets the stream, as their errors say less."""
    if not isinstance(stream, _STREAM_TYPES):
        raise TypeError(
            f"[{op}] Cannot use {describe(stream)} as a stream. "
            "Pass mx.cpu, mx.gpu, an mx.Stream or None."
        )
    _ext.checked_stream(op, stream)
