"""Turns scalars, sequences and other libraries' arrays into MLX arrays, exactly."""

import collections
import functools
import itertools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mlx.core as mx

from .._ext import array_of_list, check_memory, guarded
from . import compat
from .dtypes import INTEGER_RANGES, is_bool, is_inexact, is_integer, is_numpy
from .float64 import cast_and_move
from .foreign import Unusable, dtype_name, export
from .messages import describe
from .options import Options
from .shapes import MAX_LENGTH
from .types import StreamOrDevice

# Takes a placeholder with a value's shape, and raises if that shape is wrong. So a
# large value is rejected before time and memory are spent on converting it.
ShapeCheck = Callable[[mx.array], object]

# NumPy's limit. It also ends a list that contains itself.
_MAX_NESTING = 64
# From this many elements on, a value is checked before it is built.
_COSTLY_SIZE = 2**17
# While a list is converted, each item is held in two more lists and two arrays.
_BYTES_PER_LISTED_ITEM = 32
SEQUENCES = (list, tuple, range, collections.deque, collections.UserList)


class Converter(NamedTuple):
    """Converts one argument of a call."""

    # What errors call the argument, such as "updates".
    role: str
    # The dtype that the value will be cast to, or None to infer one.
    dtype: mx.Dtype | None
    options: Options
    # How many lists the value is inside of.
    depth: int = 0
    # Whether to infer uint64 for Python ints of 2^63 or more, such as 64-bit hashes.
    infers_uint64: bool = False
    # What to infer for Python floats. An op that only compares them can keep every bit.
    floats_as: mx.Dtype = mx.float32
    # With float64 as `floats_as`, whether an int in a list of floats may be rounded.
    may_round_ints: bool = False

    def array(self, value: Any, check_shape: ShapeCheck | None = None) -> mx.array:
        """The result may still need a cast to `self.dtype`. MLX's ops can take it."""
        return guarded(self._converted(value, check_shape), self.stream)

    def _converted(self, value: Any, check_shape: ShapeCheck | None) -> mx.array:
        if isinstance(value, mx.array):
            return value
        if self._is_number(value):
            return self._from_numbers([value], is_scalar=True)
        if isinstance(value, SEQUENCES):
            return self._from_sequence(value, check_shape)
        if hasattr(value, "__mlx_array__"):
            return self.array(value.__mlx_array__())
        return self._from_foreign_array(value, check_shape)

    @property
    def op(self) -> str:
        return self.options.op

    @property
    def stream(self) -> StreamOrDevice:
        return self.options.stream

    @property
    def _allows_complex(self) -> bool:
        return self.dtype is None or self.dtype == mx.complex64

    def _is_number(self, value: Any) -> bool:
        if isinstance(value, int | float):
            return True
        if is_numpy(value, "generic"):
            return value.dtype.kind in ("biufc" if self._allows_complex else "biuf")
        return isinstance(value, numbers.Complex) and (
            self._allows_complex or isinstance(value, numbers.Real)
        )

    def _from_numbers(self, values: list[Any], is_scalar: bool = False) -> mx.array:
        dtype = self.dtype or _inferred_dtype(values, self.floats_as)
        if self.infers_uint64 and dtype == mx.int64 and max(values, default=0) >= 2**63:
            dtype = mx.uint64
        items, read_as = self._checked_numbers(values, dtype)
        keeps_bits = self.dtype is None and dtype == self.floats_as == mx.float64
        if keeps_bits and not self.may_round_ints:
            self._check_not_rounded(values, items)
        array = mx.array(items[0] if is_scalar else items, read_as)
        return array if self.dtype else array.astype(dtype, stream=self.stream)

    def _check_not_rounded(self, values: list[Any], floats: list[float]) -> None:
        for value, rounded in zip(values, floats, strict=True):
            if isinstance(value, numbers.Integral) and int(value) != rounded:
                raise TypeError(
                    f"[{self.op}] Cannot use {describe(value)} among the floats of "
                    f"{self.role}, as it would be rounded. Keep the ints in a list of "
                    "their own, or convert them with float."
                )

    def _checked_numbers(
        self, values: list[Any], dtype: mx.Dtype
    ) -> tuple[list[Any], mx.Dtype]:
        """Returns Python numbers, and a dtype that MLX reads them into exactly."""
        if dtype == mx.bool_:
            return list(map(bool, values)), dtype
        if not is_integer(dtype):
            kind = complex if dtype == mx.complex64 else float
            return self._cast_each(values, kind, dtype), dtype
        integers = self._cast_each(values, int, dtype)
        for extreme in (min(integers), max(integers)) if values else ():
            if extreme not in INTEGER_RANGES[dtype]:
                raise self._out_of_range_error(values[integers.index(extreme)], dtype)
        if dtype == mx.uint64:
            # MLX reads a Python int as int64.
            return [i - (i >> 63 << 64) for i in integers], mx.int64
        return integers, dtype

    def _cast_each(self, values: list[Any], kind: type, dtype: mx.Dtype) -> list[Any]:
        done: list[Any] = []
        try:
            done.extend(map(kind, values))
        except (OverflowError, ValueError):
            # An infinity or NaN for an integer, or an int past every float.
            raise self._out_of_range_error(values[len(done)], dtype) from None
        return done

    def _out_of_range_error(self, value: object, dtype: mx.Dtype) -> ValueError:
        limits = mx.iinfo(dtype) if is_integer(dtype) else mx.finfo(dtype)
        return ValueError(
            f"[{self.op}] Cannot use {describe(value)} in {self.role}: it does not "
            f"fit in {dtype}. Pass a value from {limits.min} to {limits.max}."
        )

    def _from_sequence(
        self, nested: Sequence[Any], check_shape: ShapeCheck | None
    ) -> mx.array:
        shape, first = self._first_items(nested)
        self._check_shape(nested, (*shape, *getattr(first, "shape", ())), check_shape)
        if isinstance(nested, range) and (lazy := self._arange(nested)) is not None:
            return lazy
        self._check_memory(nested, math.prod(shape) * _BYTES_PER_LISTED_ITEM)
        by_type = {bool: mx.bool_, int: mx.int64, float: self.floats_as}
        dtype = self.dtype or by_type.get(type(first))
        if dtype and (plain := array_of_list(nested, shape, dtype)) is not None:
            return plain
        leaves: list[Any] = [nested]
        for level, size in enumerate(shape):
            if not all(isinstance(x, SEQUENCES) and len(x) == size for x in leaves):
                # Some rows are arrays, or else it is ragged.
                del shape[level:]
                break
            leaves = list(itertools.chain.from_iterable(leaves))
        if all(map(self._is_number, _one_of_each_type(leaves))):
            flat = self._from_numbers(leaves)
        else:
            flat = self._replace(depth=self.depth + len(shape))._stack(nested, leaves)
        return self._reshaped(mx.reshape, flat, (*shape, *flat.shape[1:]))

    def _first_items(self, nested: Sequence[Any]) -> tuple[list[int], Any]:
        """Follows `nested[0][0]...`, and returns the lengths and the last item."""
        shape: list[int] = []
        first: Any = nested
        while isinstance(first, SEQUENCES):
            # len() overflows on a long enough range.
            is_endless = isinstance(first, range) and first[MAX_LENGTH:]
            shape.append(MAX_LENGTH + 1 if is_endless else len(first))
            first = first[0] if first else None
            if self.depth + len(shape) > _MAX_NESTING or math.prod(shape) > MAX_LENGTH:
                raise self._error(
                    nested,
                    f"the limit is {MAX_LENGTH} items in {_MAX_NESTING} levels. "
                    "Pass an mx.array",
                )
        return shape, first

    def _arange(self, items: range) -> mx.array | None:
        """A lazy array of the range, or None if it has to be converted as a list."""
        if not items:
            return None
        ends, stream = [items[0], items[-1]], self.stream
        self._checked_numbers(ends, self.dtype or mx.int64)
        is_exact = self.dtype is not None and is_integer(self.dtype)
        if not is_exact and not all(end in INTEGER_RANGES[mx.int64] for end in ends):
            return None
        self._check_memory(items, len(items) * mx.int64.size)
        stop = items[-1] + items.step
        if max(map(abs, (items[0], stop, items.step))) <= MAX_LENGTH:
            return mx.arange(items[0], stop, items.step, mx.int64, stream=stream)
        # MLX's arange computes in floating point. This wraps to the exact values.
        first, step = ((n + 2**63) % 2**64 - 2**63 for n in (items[0], items.step))
        counted = mx.arange(len(items), dtype=mx.int64, stream=stream)
        return mx.add(mx.multiply(counted, step, stream=stream), first, stream=stream)

    def _stack(self, nested: object, leaves: list[Any]) -> mx.array:
        arrays = [self.array(leaf) for leaf in leaves]
        if len({array.shape for array in arrays}) > 1:
            raise self._error(
                nested,
                "its items differ in shape. Make them alike, or pass an mx.array",
            )
        dtypes = {array.dtype for array in arrays}
        dtype = self.dtype or compat.result_type(*arrays)
        if self.dtype is None and len(dtypes) > 1:
            if not is_integer(dtype) and not any(map(is_inexact, dtypes)):
                raise self._error(
                    nested,
                    "no integer dtype holds both uint64 and signed items. Cast them to "
                    "one dtype with astype",
                )
            # Start again, since any Python float has been rounded to float32.
            return self._replace(dtype=dtype)._stack(nested, leaves)

        def stack(*items: mx.array) -> mx.array:
            return mx.stack(list(items), stream=self.stream)

        return cast_and_move(stack, arrays, dtype, self.options)

    def _from_foreign_array(
        self, value: Any, check_shape: ShapeCheck | None
    ) -> mx.array:
        self._check_shape(value, getattr(value, "shape", ()), check_shape)
        try:
            source, own_dtype, is_listed, shape = export(value)
        except Unusable as cause:
            raise self._error(value, str(cause), TypeError) from cause.__cause__
        if own_dtype == mx.complex64 and not self._allows_complex:
            reason = f"it is complex, and {self.dtype} is real. Pass its real part"
            raise self._error(value, reason, TypeError)
        dtype = self.dtype or own_dtype
        if is_integer(dtype) and is_inexact(own_dtype) and own_dtype != mx.float64:
            # Devices differ on a float that is out of range, so the stream casts it.
            dtype = own_dtype
        size = math.prod(getattr(source, "shape", shape))
        self._check_memory(value, size * dtype.size)
        if is_listed:
            items = self._replace(dtype=dtype).array(source)
            return self._reshaped(mx.reshape, items, shape, dtype)
        if own_dtype == mx.bool_:
            # Any byte but 0 is true, and MLX's ops count on its being 1.
            as_bytes = mx.array(source).view(mx.uint8, stream=self.stream)
            array = mx.not_equal(as_bytes, 0, stream=self.stream)
        else:
            array = guarded(compat.array(source, dtype, self.stream), self.stream)
        return self._reshaped(mx.broadcast_to, array, shape)

    def _reshaped(
        self,
        function: Callable[..., mx.array],
        array: mx.array,
        shape: tuple[int, ...],
        dtype: mx.Dtype | None = None,
    ) -> mx.array:
        if array.shape == shape and dtype is None:
            return array
        to_shape = functools.partial(function, shape=shape, stream=self.stream)
        return cast_and_move(to_shape, [array], dtype or array.dtype, self.options)

    def _check_shape(
        self, value: object, shape: tuple[int, ...], check: ShapeCheck | None
    ) -> None:
        if max(shape, default=0) > MAX_LENGTH:
            reason = f"its shape is {shape}, and MLX's longest axis is {MAX_LENGTH}"
            raise self._error(value, f"{reason}. Split the call")
        if check and math.prod(shape) >= _COSTLY_SIZE:
            check(mx.broadcast_to(mx.array(False), shape, stream=self.stream))

    def _check_memory(self, value: object, size_in_bytes: int) -> None:
        if size_in_bytes >= _COSTLY_SIZE:
            what = f"Converting the {type(value).__name__} for {self.role}"
            check_memory(self.op, what, size_in_bytes)

    def _error(
        self, value: object, reason: str, kind: type[Exception] = ValueError
    ) -> Exception:
        return kind(
            f"[{self.op}] Cannot use {describe(value)} as {self.role}: {reason}."
        )


def filled(
    shape: tuple[int, ...], value: complex, dtype: mx.Dtype, options: Options
) -> mx.array:
    """Like `mx.full`, but only a broadcast. A scatter copies its operand anyway."""
    scalar = Converter("a fill", dtype, options).array(value)
    broadcast = functools.partial(mx.broadcast_to, shape=shape, stream=options.stream)
    return cast_and_move(broadcast, [scalar], dtype, options)


def _one_of_each_type(values: list[Any]) -> list[Any]:
    """Returns the first item of each type, in no particular order.

    Callers check these few items instead of looping over a long list in Python.
    """
    types = set(map(type, values))
    return [values[operator.indexOf(map(type, values), kind)] for kind in types]


def _inferred_dtype(values: list[Any], floats_as: mx.Dtype) -> mx.Dtype:
    """Python's numbers take MLX's dtypes. NumPy's keep their 64 bits."""
    examples = _one_of_each_type(values)
    if examples and all(map(is_bool, examples)):
        return mx.bool_
    others = [value for value in examples if not is_bool(value)]
    names = set(map(dtype_name, others))
    if all(isinstance(value, numbers.Integral) for value in others):
        is_unsigned = "uint64" in names and min(map(int, values)) >= 0
        return mx.uint64 if is_unsigned else mx.int64
    if not all(isinstance(value, numbers.Real) for value in others):
        return mx.complex64
    return mx.float64 if names & {"float64", "float128"} else floats_as
