"""Wording that error messages share."""

import reprlib

# Python refuses to print an int of thousands of digits.
_PRINTABLE_BITS = 256


def describe(value: object) -> str:
    """The type and a short form of any value that a user passed."""
    if isinstance(value, int) and value.bit_length() > _PRINTABLE_BITS:
        return f"an int of {value.bit_length()} bits"
    return f"{type(value).__name__} {reprlib.repr(value)}"
