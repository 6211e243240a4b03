"""Questions about dtypes and scalars, answered without importing NumPy."""

import sys

import mlx.core as mx

INTEGER_RANGES = {
    dtype: range(mx.iinfo(dtype).min, mx.iinfo(dtype).max + 1)
    for bits in (8, 16, 32, 64)
    for dtype in (getattr(mx, f"int{bits}"), getattr(mx, f"uint{bits}"))
}


def dtype_name(dtype: object) -> str:
    """Without its library's, as in "int64"."""
    return str(dtype).rpartition(".")[2]


def is_integer(dtype: mx.Dtype) -> bool:
    return dtype in INTEGER_RANGES


def unsigned_like(dtype: mx.Dtype) -> mx.Dtype:
    """The unsigned integer dtype of the same width."""
    unsigned: mx.Dtype = getattr(mx, f"uint{8 * dtype.size}")
    return unsigned


def holds_every_value(dtype: mx.Dtype, of: mx.Dtype) -> bool:
    """Whether both are integers, and a cast from `of` to `dtype` changes no value."""
    if not (is_integer(dtype) and is_integer(of)):
        return False
    outer, inner = INTEGER_RANGES[dtype], INTEGER_RANGES[of]
    return outer.start <= inner.start and inner.stop <= outer.stop


def is_inexact(dtype: mx.Dtype) -> bool:
    """Whether it is a float or a complex dtype."""
    return mx.issubdtype(dtype, mx.inexact)


def is_half(dtype: mx.Dtype) -> bool:
    return dtype in (mx.float16, mx.bfloat16)


def is_bool(value: object) -> bool:
    return isinstance(value, bool) or is_numpy(value, "bool_")


def is_numpy(value: object, class_name: str) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, getattr(numpy, class_name))
