"""Wording that error messages share."""

import reprlib
from typing import Any

import mlx.core as mx

# Python refuses to print an int of thousands of digits.
_PRINTABLE_BITS = 256


class _ShortForms(reprlib.Repr):
    def repr1(self, x: Any, level: int) -> str:
        if isinstance(x, int) and x.bit_length() > _PRINTABLE_BITS:
            return f"<an int of {x.bit_length()} bits>"
        if isinstance(x, mx.array):
            # Its values would have to be evaluated, and a traced array has none.
            return f"<mx.array of shape {x.shape} and dtype {x.dtype}>"
        if isinstance(x, range | slice):
            bounds = self.repr1((x.start, x.stop, x.step), level)
            return type(x).__name__ + bounds
        return super().repr1(x, level)


def describe(value: object) -> str:
    """The type and a short form of any value that a user passed."""
    form = _ShortForms().repr(value)
    if form.startswith(("<an int ", "<mx.array ")):
        return form[1:-1]
    return f"{type(value).__name__} {form}"
