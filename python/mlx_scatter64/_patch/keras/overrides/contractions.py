"""Overrides that make matrix products of 64-bit integers exact.

MLX has no integer matrix product, so keras-mlx goes through float32. Each override
still calls the original, to validate the arguments and to learn the dtype. For 64-bit
integers that result, named `rounded`, is never evaluated.
"""

import math
from collections import Counter
from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import mlx.core as mx

from ..backend import NUMPY, is_64_bit_int, to_tensor
from ..registry import Function

# How many products one step holds, so that they stay in a CPU's cache. A step holds at
# least one for each element of the result.
_PRODUCTS_AT_ONCE = 2**18


@NUMPY.override("einsum")
def _einsum(original: Function, subscripts: str, *operands: Any, **kwargs: Any) -> Any:
    arrays = list(map(to_tensor, operands))
    rounded = original(subscripts, *arrays, **kwargs)
    return (
        _contract(subscripts, arrays, rounded.dtype)
        if is_64_bit_int(rounded)
        else rounded
    )


@NUMPY.override("matmul")
def _matmul(original: Function, x1: Any, x2: Any) -> Any:
    x1, x2 = to_tensor(x1), to_tensor(x2)
    rounded = original(x1, x2)
    if not is_64_bit_int(rounded):
        return rounded
    row, column = "i" * (x1.ndim > 1), "k" * (x2.ndim > 1)
    subscripts = f"...{row}j,...j{column}->...{row}{column}"
    return _contract(subscripts, [x1, x2], rounded.dtype)


@NUMPY.override("tensordot")
def _tensordot(original: Function, x1: Any, x2: Any, axes: Any = 2) -> Any:
    x1, x2 = to_tensor(x1), to_tensor(x2)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return _contract_axes(original(x1, x2, axes), x1, x2, pairs)


@NUMPY.override("dot")
def _dot(original: Function, x1: Any, x2: Any) -> Any:
    x1, x2 = to_tensor(x1), to_tensor(x2)
    return _contract_axes(original(x1, x2), x1, x2, (-1, max(x2.ndim - 2, 0)))


@NUMPY.override("inner")
def _inner(original: Function, x1: Any, x2: Any) -> Any:
    x1, x2 = to_tensor(x1), to_tensor(x2)
    return _contract_axes(original(x1, x2), x1, x2, (-1, -1))


def _contract_axes(rounded: mx.array, a: mx.array, b: mx.array, axes: Any) -> mx.array:
    """Contracts the axes `axes[0]` of `a` with `axes[1]` of `b`.

    `rounded` is the original's result, which is returned if it is not a 64-bit integer.
    """
    if not is_64_bit_int(rounded):
        return rounded
    left, right = ascii_letters[: a.ndim], list(ascii_letters[a.ndim :][: b.ndim])
    if a.ndim and b.ndim:
        sides = (side if isinstance(side, Sequence) else [side] for side in axes)
        for of_a, of_b in zip(*sides, strict=True):
            right[of_b] = left[of_a]
    both = left + "".join(right)
    kept = "".join(label for label in both if both.count(label) == 1)
    return _contract(f"{left},{''.join(right)}->{kept}", [a, b], rounded.dtype)


def _contract(subscripts: str, arrays: list[mx.array], dtype: mx.Dtype) -> mx.array:
    """An exact einsum, which combines the arrays in pairs from left to right."""
    (labels, *terms), output = _parse(subscripts, arrays)
    result, *others = (array.astype(dtype) for array in arrays)
    for position, (array, term) in enumerate(zip(others, terms, strict=True)):
        needed = output + "".join(terms[position + 1 :])
        kept = "".join(sorted(set(labels + term) & set(needed)))
        summed = "".join(sorted(set(labels) & set(term) - set(needed)))
        result = _sum_of_products(
            _align(result, labels, kept + summed),
            _align(array, term, kept + summed),
            len(kept),
        )
        labels = kept
    return _align(result, labels, output)


def _parse(subscripts: str, arrays: list[mx.array]) -> tuple[list[str], str]:
    """The labels of each operand and of the output, with every `...` spelled out."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    spare = "".join(sorted(set(ascii_letters) - set(subscripts)))
    terms = inputs.split(",")
    ranks = [
        array.ndim - len(term.replace("...", ""))
        for array, term in zip(arrays, terms, strict=True)
    ]
    if not arrow:
        counts = Counter(filter(str.isalpha, inputs))
        output = "..." + "".join(sorted(c for c in counts if counts[c] == 1))

    def expand_ellipsis(term: str, rank: int) -> str:
        return term.replace("...", spare[:rank][::-1])

    return list(map(expand_ellipsis, terms, ranks)), expand_ellipsis(output, max(ranks))


def _align(x: mx.array, labels: str, wanted: str) -> mx.array:
    """Gives `x` one axis for each `wanted` label, in that order.

    It sums over the labels that are not wanted, and adds an axis of size 1 for each
    that `x` lacks.
    """
    present = "".join(label for label in wanted if label in labels)
    if labels != present:
        x = mx.einsum(f"{labels}->{present}", x)
    # Add one axis at a time: with several, MLX loses track of a vmap's batch axis.
    for axis, label in enumerate(wanted):
        x = x if label in labels else mx.expand_dims(x, axis)
    return x


def _sum_of_products(a: mx.array, b: mx.array, rank: int) -> mx.array:
    """Sums `a * b` over all but the first `rank` axes, a chunk at a time."""
    shape = mx.broadcast_shapes(a.shape, b.shape)
    length = math.prod(shape[rank:])
    a, b = (
        mx.broadcast_to(x, x.shape[:rank] + shape[rank:]).reshape(
            *x.shape[:rank], length
        )
        for x in (a, b)
    )
    total = mx.zeros(shape[:rank], a.dtype)
    step = max(_PRODUCTS_AT_ONCE // max(total.size, 1), 1)
    for start in range(0, length, step):
        part = (..., slice(start, start + step))
        total = total + mx.sum(a[part] * b[part], axis=-1)
    return total
