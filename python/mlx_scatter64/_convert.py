"""Makes MLX arrays of scalars, sequences and NumPy data, losing no bit on the way."""

import contextlib
import functools
import itertools
import math
import numbers
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import mlx.core as mx

from ._float64 import rearranged
from ._messages import describe
from ._types import StreamOrDevice

# The longest axis of an MLX array.
MAX_LENGTH = 2**31 - 1
# NumPy's limit. It also ends a list that contains itself.
_MAX_NESTING = 64
_SEQUENCES = (list, tuple, range)
_INTEGER_RANGES = {
    dtype: range(mx.iinfo(dtype).min, mx.iinfo(dtype).max + 1)
    for bits in (8, 16, 32, 64)
    for dtype in (getattr(mx, f"int{bits}"), getattr(mx, f"uint{bits}"))
}


def is_integer(dtype: mx.Dtype) -> bool:
    return dtype in _INTEGER_RANGES


def is_bool(value: object) -> bool:
    return isinstance(value, bool) or _is_numpy(value, "bool_")


def _is_numpy(value: object, class_name: str) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, getattr(numpy, class_name))


class Converter(NamedTuple):
    op: str
    # What the value is for, as errors put it.
    role: str
    # The dtype that the value will be cast to, or None to infer one.
    dtype: mx.Dtype | None
    stream: StreamOrDevice

    def array(self, value: Any) -> mx.array:
        """The result may still need that cast, which is then exact."""
        if isinstance(value, mx.array):
            return value
        if self._is_number(value):
            (number,), dtype = self._numbers([value])
            return mx.array(number, dtype)
        if isinstance(value, _SEQUENCES):
            return self._from_sequence(value)
        return self._from_foreign_array(value)

    @property
    def _is_complex(self) -> bool:
        return self.dtype is not None and self.dtype == mx.complex64

    @property
    def _numpy_kinds(self) -> str:
        return "biufc" if self._is_complex else "biuf"

    def _is_number(self, value: Any) -> bool:
        if isinstance(value, int | float):
            return True
        if _is_numpy(value, "generic"):
            return value.dtype.kind in self._numpy_kinds
        return isinstance(value, numbers.Complex if self._is_complex else numbers.Real)

    def _numbers(self, values: list[Any]) -> tuple[list[Any], mx.Dtype]:
        """Python numbers, and a dtype that MLX reads them into unharmed."""
        dtype = self.dtype or _inferred_dtype(values)
        if dtype == mx.bool_:
            return list(map(bool, values)), dtype
        allowed = _INTEGER_RANGES.get(dtype)
        try:
            if allowed is None:
                kind = complex if self._is_complex else float
                return list(map(kind, values)), dtype
            integers = list(map(int, values))
        except (OverflowError, ValueError):
            # An infinity or NaN for an integer, or an int past every float.
            raise self._misfit(max(values, key=_magnitude), dtype) from None
        for extreme in (min, max) if values else ():
            if extreme(integers) not in allowed:
                raise self._misfit(extreme(values), dtype)
        if dtype == mx.uint64:
            # MLX reads a Python int as int64.
            return [i - (i >> 63 << 64) for i in integers], mx.int64
        return integers, dtype

    def _misfit(self, value: object, dtype: mx.Dtype) -> ValueError:
        limits = mx.iinfo(dtype) if is_integer(dtype) else mx.finfo(dtype)
        return ValueError(
            f"[{self.op}] Cannot use {describe(value)} in {self.role}: it does not "
            f"fit in {dtype}. Pass a value from {limits.min} to {limits.max}."
        )

    def _from_sequence(self, nested: Sequence[Any]) -> mx.array:
        shape = self._shape_of(nested)
        if isinstance(nested, range) and nested:
            ends = [nested[0], nested[-1]]
            self._numbers(ends)
            if max(map(abs, (*ends, nested.step))) <= MAX_LENGTH:
                bounds = nested[0], nested[-1] + nested.step, nested.step
                return mx.arange(*bounds, mx.int64, stream=self.stream)
        leaves: list[Any] = [nested]
        for size in shape:
            if not all(isinstance(x, _SEQUENCES) and len(x) == size for x in leaves):
                raise self._ragged(nested)
            leaves = list(itertools.chain.from_iterable(leaves))
        examples = _one_of_each_type(leaves)
        if all(map(self._is_number, examples)):
            flat = mx.array(*self._numbers(leaves))
        elif any(isinstance(example, _SEQUENCES) for example in examples):
            raise self._ragged(nested)
        else:
            flat = self._stack(nested, [self.array(leaf) for leaf in leaves])
        reshape = functools.partial(
            mx.reshape, shape=(*shape, *flat.shape[1:]), stream=self.stream
        )
        return rearranged(self.op, reshape, [flat], flat.dtype, self.stream)

    def _shape_of(self, nested: Sequence[Any]) -> list[int]:
        """Going by first items alone."""
        shape: list[int] = []
        first: Any = nested
        while isinstance(first, _SEQUENCES):
            # len() overflows on a long enough range.
            shape.append(MAX_LENGTH + 1 if first[MAX_LENGTH:] else len(first))
            first = first[0] if first else None
            if len(shape) > _MAX_NESTING or math.prod(shape) > MAX_LENGTH:
                raise ValueError(
                    f"[{self.op}] Cannot use {describe(nested)} as {self.role}: the "
                    f"limit is {MAX_LENGTH} items in {_MAX_NESTING} levels. "
                    "Pass an mx.array."
                )
        return shape

    def _stack(self, nested: object, arrays: list[mx.array]) -> mx.array:
        if len({array.shape for array in arrays}) > 1:
            raise self._ragged(nested)

        def stack(*items: mx.array) -> mx.array:
            return mx.stack(list(items), stream=self.stream)

        # Cast before promotion can take an integer through float32.
        dtype = self.dtype or mx.result_type(*arrays)
        return rearranged(self.op, stack, arrays, dtype, self.stream)

    def _ragged(self, nested: object) -> ValueError:
        return ValueError(
            f"[{self.op}] Cannot use {describe(nested)} as {self.role}: its items "
            "differ in shape or kind. Make them alike, or pass an mx.array."
        )

    def _from_foreign_array(self, value: Any) -> mx.array:
        # MLX crashes on some of what it cannot convert, so it is offered little.
        with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
            if _is_numpy(value, "ndarray") or _is_numpy(value, "generic"):
                kind, name = value.dtype.kind, value.dtype.name
                if kind in self._numpy_kinds or name == "bfloat16":
                    # MLX takes neither negative strides nor another byte order.
                    native = value.dtype.newbyteorder("=")
                    data = sys.modules["numpy"].require(value, native, "CAE")
                    return mx.array(data, self.dtype)
            elif hasattr(value, "__dlpack__"):
                return mx.array(value, self.dtype)
            elif hasattr(value, "__mlx_array__"):
                # With a dtype, MLX would cast on its default stream.
                return mx.array(value)
        raise TypeError(
            f"[{self.op}] Cannot use {describe(value)} as {self.role}. "
            "Pass an mx.array, a NumPy array, a list or a number, which must be real "
            "unless it is for a complex array."
        )


def _one_of_each_type(values: list[Any]) -> list[Any]:
    """So that a long list is not inspected item by item in Python."""
    return list(dict(zip(map(type, values), values, strict=True)).values())


def _inferred_dtype(values: list[Any]) -> mx.Dtype:
    examples = _one_of_each_type(values)
    if examples and all(map(is_bool, examples)):
        return mx.bool_
    is_whole = all(isinstance(v, numbers.Integral) or is_bool(v) for v in examples)
    return mx.int64 if is_whole else mx.float32


def _magnitude(value: float) -> float:
    return abs(value) if value == value else math.inf
