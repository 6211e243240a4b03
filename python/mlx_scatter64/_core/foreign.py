"""Reads another library's array through the standard protocols."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import mlx.core as mx

_DTYPES: dict[str, mx.Dtype] = {
    "bool": mx.bool_,
    "complex128": mx.complex64,
    **{
        name: getattr(mx, name)
        for name in (
            *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
            *("float16", "bfloat16", "float32", "float64", "complex64"),
        )
    },
}
# By NumPy's letter for the kind of dtype.
_REMEDIES = {
    "M": 'Take the ticks of its dates with astype("int64")',
    "m": 'Take the ticks of its durations with astype("int64")',
    "f": 'Round it with astype("float64")',
    "c": 'Round it with astype("complex64")',
    "O": 'Fill any missing values, and convert it, as with astype("int64")',
    "V": "Pass one field of its records, or cast it with astype",
}
_EXACT_IN_FLOAT64 = 2**53
# A type of device, and its number.
_DLPACK_CPU = (1, 0)


class Unusable(Exception):
    """Says why a value cannot be used, and what to do about it."""


class Exported(NamedTuple):
    # Something that `mx.array` takes. An axis along which the array is only
    # broadcast may have length 1 here.
    source: Any
    dtype: mx.Dtype
    # Whether `source` is instead a Python number or nested lists.
    is_listed: bool = False
    shape: tuple[int, ...] = ()


def dtype_name(value: object) -> str:
    """Such as "int64", without a prefix like "torch."."""
    return str(getattr(value, "dtype", "")).rpartition(".")[2]


def export(value: Any) -> Exported:
    """Tries each protocol in turn, and uses the first that the value supports."""
    failures = []
    for protocol in _PROTOCOLS:
        try:
            return protocol(value)
        except Unusable:
            raise
        except Exception as failure:
            failures.append(failure)
    if "sparse" in f"{type(value)} {failures[0]}".lower():
        raise Unusable("it is sparse. Make it dense, as with toarray or to_dense")
    if hasattr(value, "__array__"):
        raise Unusable(
            f"it refuses to become an array ({failures[0]}). Pass a copy on the CPU, "
            "in a dtype that MLX has"
        ) from failures[0]
    raise Unusable(
        "it is no array. Pass an mx.array, a NumPy array, a list or a number"
    )


def _by_numpy(value: Any) -> Exported:
    """`__array__`, `__array_interface__` and buffers. NumPy may be absent."""
    import numpy

    has_only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    data = numpy.from_dlpack(value) if has_only_dlpack else numpy.asanyarray(value)
    if data.dtype.kind in "OSU" and not data.ndim and data is not value:
        raise TypeError("NumPy has only wrapped it.")
    if data.dtype.name not in _DTYPES:
        remedy = _REMEDIES.get(data.dtype.kind, "Convert it to numbers with astype")
        raise Unusable(f"MLX has no dtype for {data.dtype}. {remedy}")
    if type(data) is not numpy.ndarray and numpy.ma.is_masked(data):
        raise Unusable("some of it is masked. Give those values with filled")

    once = tuple(slice(None if stride else 1) for stride in data.strides)
    # MLX takes neither negative strides nor another byte order.
    source: Any = numpy.require(numpy.asarray(data)[(*once, ...)], data.dtype.name, "A")
    were_integers = data.dtype.kind == "f" and _declares_integers(value)
    if were_integers and not (abs(source) < _EXACT_IN_FLOAT64).all():
        raise Unusable(
            "its integers would pass through floats, for missing values or "
            "columns of several dtypes. Fill those values, and cast it to one dtype"
        )
    if min(source.strides, default=0) < 0:
        source = source.copy()
    return Exported(source, _DTYPES[data.dtype.name], shape=data.shape)


def _declares_integers(value: Any) -> bool:
    """Whether an array, a column or a table says that it holds integers."""
    for name in ("dtype", "type"):
        if (declared := getattr(value, name, None)) is not None:
            return _has_integers([declared])
    return _has_integers(getattr(value, "dtypes", ()))


def _has_integers(dtypes: Any) -> bool:
    return any(re.search(r"(?i)int\d", str(dtype)) for dtype in dtypes)


# Not a NamedTuple, which MLX 0.31.2 would read as a list of values.
@dataclass
class _Capsule:
    capsule: object

    def __dlpack__(self, **options: object) -> object:
        return self.capsule


def _by_dlpack(value: Any) -> Exported:
    """For a dtype or a device that NumPy lacks.

    We ask for a copy, since the memory behind a lazy view, such as a negated tensor,
    holds other values. Given the value itself, MLX would read that memory. The copy is
    to the CPU, since only then does PyTorch wait for the work queued on its GPU.
    """
    dtype, shape = _DTYPES[dtype_name(value)], tuple(value.shape)
    capsule = value.__dlpack__(dl_device=_DLPACK_CPU, copy=True)
    return Exported(_Capsule(capsule), dtype, shape=shape)


def _by_buffer(value: Any) -> Exported:
    if isinstance(value, bytes):
        raise TypeError("Bytes are text, as they are to NumPy.")
    view: Any = memoryview(value)
    dtype = mx.float64 if view.format == "d" else mx.array(view[:1]).dtype
    return Exported(view, dtype, shape=view.shape or ())


def _by_items(value: Any) -> Exported:
    """Slow, but the only way to read a view that will not export its memory."""
    dtype, shape = _DTYPES[dtype_name(value)], tuple(value.shape)
    return Exported(value.tolist(), dtype, True, shape)


_PROTOCOLS: tuple[Callable[[Any], Exported], ...] = (
    _by_numpy,
    _by_dlpack,
    _by_buffer,
    _by_items,
)
