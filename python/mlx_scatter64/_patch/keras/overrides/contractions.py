"""Exact 64-bit matrix products. MLX has none, so keras-mlx goes through float32.

keras-mlx's own result is built, for its errors and dtype, but never evaluated.
"""

import math
from collections import Counter
from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import mlx.core as mx

from ..backend import NUMPY, Stock, is_wide, tensor

# Unless the result itself is larger. They then stay in a CPU's cache.
_PRODUCTS_AT_ONCE = 2**18


@NUMPY.mends("einsum")
def _einsum(stock: Stock, subscripts: str, *operands: Any, **kwargs: Any) -> Any:
    arrays = list(map(tensor, operands))
    rounded = stock(subscripts, *arrays, **kwargs)
    return _contract(subscripts, arrays, rounded.dtype) if is_wide(rounded) else rounded


@NUMPY.mends("matmul")
def _matmul(stock: Stock, x1: Any, x2: Any) -> Any:
    x1, x2 = tensor(x1), tensor(x2)
    rounded = stock(x1, x2)
    if not is_wide(rounded):
        return rounded
    row, column = "i" * (x1.ndim > 1), "k" * (x2.ndim > 1)
    subscripts = f"...{row}j,...j{column}->...{row}{column}"
    return _contract(subscripts, [x1, x2], rounded.dtype)


@NUMPY.mends("tensordot")
def _tensordot(stock: Stock, x1: Any, x2: Any, axes: Any = 2) -> Any:
    x1, x2 = tensor(x1), tensor(x2)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return _along(stock(x1, x2, axes), x1, x2, pairs)


@NUMPY.mends("dot")
def _dot(stock: Stock, x1: Any, x2: Any) -> Any:
    x1, x2 = tensor(x1), tensor(x2)
    return _along(stock(x1, x2), x1, x2, (-1, max(x2.ndim - 2, 0)))


@NUMPY.mends("inner")
def _inner(stock: Stock, x1: Any, x2: Any) -> Any:
    x1, x2 = tensor(x1), tensor(x2)
    return _along(stock(x1, x2), x1, x2, (-1, -1))


def _along(rounded: mx.array, a: mx.array, b: mx.array, axes: Any) -> mx.array:
    """Contracts the axes `axes[0]` of `a` with `axes[1]` of `b`."""
    if not is_wide(rounded):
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
    """An einsum, taken from left to right."""
    (labels, *terms), output = _parse(subscripts, arrays)
    result, *others = (array.astype(dtype) for array in arrays)
    for place, (array, term) in enumerate(zip(others, terms, strict=True)):
        needed = output + "".join(terms[place + 1 :])
        kept = "".join(sorted(set(labels + term) & set(needed)))
        summed = "".join(sorted(set(labels) & set(term) - set(needed)))
        result = _sum_of_products(
            _aligned(result, labels, kept + summed),
            _aligned(array, term, kept + summed),
            len(kept),
        )
        labels = kept
    return _aligned(result, labels, output)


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

    def spelled(term: str, rank: int) -> str:
        return term.replace("...", spare[:rank][::-1])

    return list(map(spelled, terms, ranks)), spelled(output, max(ranks))


def _aligned(x: mx.array, labels: str, wanted: str) -> mx.array:
    """With an axis for each wanted label, and the others summed."""
    present = "".join(label for label in wanted if label in labels)
    if labels != present:
        x = mx.einsum(f"{labels}->{present}", x)
    # One at a time, or MLX would lose track of a vmap's batch.
    for axis, label in enumerate(wanted):
        x = x if label in labels else mx.expand_dims(x, axis)
    return x


def _sum_of_products(a: mx.array, b: mx.array, rank: int) -> mx.array:
    """Over all but the first `rank` axes."""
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
