"""Bad input, and what its error must say."""

import mlx.core as mx
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

ARRAYS = [
    mx.zeros((3, 4), mx.int64),
    mx.zeros(3, mx.uint64),
    *map(mx.array, ([0, 1], [False, True], 0.5, 1)),
]
JUNK = st.recursive(
    st.none() | st.just(...) | st.booleans() | st.integers() | st.floats()
    | st.text(max_size=1) | st.binary(max_size=2) | st.complex_numbers()
    | hnp.arrays(hnp.scalar_dtypes(), st.sampled_from([(), (0,), (2,), (2, 1)]))
    | hnp.scalar_dtypes().flatmap(hnp.from_dtype)
    | st.sampled_from([*ARRAYS, range(2), {}])
    | st.builds(lambda sign: sign * 10**5000, st.sampled_from([1, -1])),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner)
    | st.builds(slice, inner, inner, inner),
    max_leaves=4,
)  # fmt: skip


def check_error(call, exception, op, *fragments):
    """The message must start with `[op]`, and contain each of the fragments."""
    with pytest.raises(exception) as raised:
        call()
    message = str(raised.value)
    assert message.startswith(f"[{op}] ")
    assert [fragment for fragment in fragments if fragment not in message] == []


def result_or_none(op, call):
    """Returns None if the call rejects its input with an error that names `op`."""
    try:
        return call()
    except (TypeError, ValueError, IndexError) as error:
        if not str(error).startswith(f"[{op}] "):
            raise
        return None


def huge(*shape):
    """Zeros of any shape, which take no memory."""
    return mx.broadcast_to(mx.array(0), shape)
