"""Drawn calls of the segment ops with `Segments`, `indices` and `weights`."""

import operator
from typing import NamedTuple

import numpy as np

import mlx_scatter64 as s64
from reference import full_range, to_mlx

REDUCTIONS = ["sum", "mean", "max", "min"]
# On both sides of the sizes at which either backend cuts a segment up.
ENTRY_COUNTS = [0, 1, 7, 40, 40, 256, 257, 700, 1100]
ROW_SHAPES = [(), (), (1,), (3,), (4,), (7,), (23,), (70,), (2, 3), (3, 9), (2, 0)]


class Case(NamedTuple):
    reduction: str
    data: np.ndarray
    axis: int
    count: int
    # Each entry's segment. Some are out of range.
    ids: np.ndarray
    # How they are passed: "plain", "grouped", or as these offsets.
    ids_as: str | np.ndarray
    indices: np.ndarray | None
    groups_indices: bool
    weights: np.ndarray | None

    def call(self, data, weights=None, ids=None, indices=None, **options):
        """Any argument that is None is the case's own."""
        is_offsets = not isinstance(self.ids_as, str)
        if ids is None:
            ids = to_mlx(self.ids_as if is_offsets else self.ids)
        if is_offsets:
            ids = s64.Segments.from_offsets(ids)
        elif self.ids_as == "grouped":
            ids = s64.Segments.from_ids(ids, self.count)
        indices = to_mlx(self.indices) if indices is None else indices
        if indices is not None and self.groups_indices:
            indices = s64.Segments.from_ids(indices, self.data.shape[self.axis])
        return getattr(s64, f"segment_{self.reduction}")(
            *(data, ids, self.count),
            indices=indices,
            weights=to_mlx(self.weights) if weights is None else weights,
            axis=self.axis,
            **options,
        )

    @property
    def kept(self):
        """The entries whose id and index are both in range."""
        is_kept = (self.ids >= 0) & (self.ids < self.count)
        if self.indices is not None:
            rows = self.data.shape[self.axis]
            is_kept &= (self.indices >= 0) & (self.indices < rows)
        return np.flatnonzero(is_kept)

    def entries(self, data, weights, read=operator.getitem):
        """The kept ones, along the first axis. The arrays may be of any library."""
        kept, before = self.kept, (slice(None),) * self.axis
        rows = kept if self.indices is None else self.indices[kept].astype(int)
        found = read(data, (*before, rows.tolist()))
        if weights is not None:
            if weights.ndim == 1:
                weights = weights.reshape((1,) * self.axis + tuple(weights.shape))
            shape = tuple(weights.shape) + (1,) * (data.ndim - weights.ndim)
            found = found * read(weights.reshape(shape), (*before, kept.tolist()))
        return found.swapaxes(0, self.axis)

    def wanted(self):
        """Exact for the values that `draw_case` gives."""
        dtype, is_integer = self.data.dtype, self.data.dtype.kind in "iu"
        exact = dtype if is_integer else complex if dtype.kind == "c" else float
        weights = None if self.weights is None else self.weights.astype(exact)
        entries = self.entries(self.data.astype(exact), weights)
        ids = self.ids[self.kept]
        result = np.zeros((self.count, *entries.shape[1:]), dtype)
        for segment in range(self.count):
            own = entries[ids == segment]
            if self.reduction == "sum":
                result[segment] = own.sum(0, exact)
            elif self.reduction == "mean" and len(own):
                total = own.astype(object if is_integer else exact).sum(0)
                result[segment] = total // len(own) if is_integer else total / len(own)
            elif self.reduction != "mean":
                limits = np.iinfo(dtype) if is_integer else None
                low, high = (limits.min, limits.max) if limits else (-np.inf, np.inf)
                start = low if self.reduction == "max" else high
                result[segment] = getattr(own, self.reduction)(0, initial=start)
        return result.swapaxes(0, self.axis)


def draw_values(rng, shape, dtype):
    """Any integers, or floats that are small whole numbers."""
    if np.dtype(dtype).kind in "iu":
        return full_range(rng, shape, "uint64").astype(dtype)
    values = rng.integers(-3, 4, shape)
    if dtype == "complex64":
        values = values + 1j * rng.integers(-3, 4, shape)
    return values.astype(dtype)


def draw_ids(rng, size, count):
    """Uniform or skewed, and perhaps with some out of range."""
    ids = (rng.random(size) ** rng.choice([1, 8]) * count).astype(np.int64)
    dtype = rng.choice(["int8", "int32", "int64"])
    if rng.random() < 0.5:
        bad = [-1, count, -count] + [2**32, -(2**32) + 1] * (dtype == "int64")
        ids = np.where(rng.random(size) < 0.1, rng.choice(bad, size), ids)
    return ids.astype(dtype)


def ids_of_offsets(offsets, size):
    ends = np.maximum.accumulate(offsets.astype(object)).clip(0, size).astype(int)
    return np.searchsorted(ends, np.arange(size), "right") - 1


def draw_case(rng, dtype, reduction=None, entry_counts=ENTRY_COUNTS):
    def pick(options):
        return options[rng.integers(len(options))]

    size, count = pick(entry_counts), pick([0, 1, 2, 5, 5, 30])
    before, row = pick([(), (), (), (1,), (2,)]), pick(ROW_SHAPES)
    ids, ids_as = draw_ids(rng, size, count), pick(["plain", "grouped", "offsets"])
    if ids_as == "offsets":
        offsets = rng.integers(-2, size + 3, count + 1)
        offsets = np.sort(offsets) if rng.random() < 0.7 else offsets
        ids_as = offsets.astype(pick(["int16", "int32", "int64"]))
        ids = ids_of_offsets(offsets, size)
    rows, indices = size, None
    if rng.random() < 0.7:
        rows = pick([0, 1, 9, 9, 9, 50])
        indices = draw_ids(rng, size, rows)
    leading = [(*before, size, *row[:n]) for n in range(len(row) + 1)]
    shape = pick([None, None, (size,), *leading])
    return Case(
        reduction or pick(REDUCTIONS),
        draw_values(rng, (*before, rows, *row), dtype),
        len(before),
        count,
        ids,
        ids_as,
        indices,
        rng.random() < 0.4,
        None if shape is None else draw_values(rng, shape, dtype),
    )
