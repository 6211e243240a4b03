"""What the ops on keys and `nonzero` must give, from a Python dict and from NumPy."""

import numpy as np

import mlx_scatter64 as s64
from reference import INDEX_DTYPES, assert_same, to_mlx, to_numpy

KEY_DTYPES = ["bool", *INDEX_DTYPES]


def extremes(dtype):
    """Values that a table might reserve, or that differ in one word or one bit."""
    if dtype == "bool":
        return np.array([True, False])
    words = [0, 1, 2**7, 2**15, 2**30, 2**31 - 1, 2**31, 2**32 - 1]
    return np.array([high << 32 | low for high in words for low in words], "u8").astype(
        dtype
    )


def columns_of(keys):
    return keys if isinstance(keys, tuple) else (keys,)


def rows_of(keys):
    """Each key as a tuple of Python ints."""
    return list(zip(*(c.ravel().tolist() for c in columns_of(keys)), strict=True))


def first_rows(keys):
    first = {}
    for row, key in enumerate(rows_of(keys)):
        first.setdefault(key, row)
    return first


def padded(values, size, padding):
    missing = np.full(max(size - len(values), 0), padding, values.dtype)
    return np.concatenate([values[:size], missing])


def check_groups(groups, keys, size=None, sort=False):
    """`keys` is a NumPy vector, or a tuple of them."""
    first = first_rows(keys)
    order = sorted(first) if sort else list(first)
    numbers = {key: number for number, key in enumerate(order)}
    rows = np.array([first[key] for key in order], np.int32)
    size = len(order) if size is None else size
    assert_same(groups.ids, np.array([numbers[key] for key in rows_of(keys)], np.int32))
    assert_same(groups.first, padded(rows, size, -1))
    assert_same(groups.num_groups, np.array(len(order), np.int32))
    assert isinstance(groups.keys, tuple) == isinstance(keys, tuple)
    for ours, column in zip(columns_of(groups.keys), columns_of(keys), strict=True):
        assert_same(ours, padded(column[rows], size, column[rows[0]] if order else 0))


def check_group(keys, size=None, sort=False):
    check_groups(s64.group(to_mlx(keys), size, sort), keys, size, sort)


def check_lookup(keys, queries):
    first = first_rows(keys)
    wanted = np.array([first.get(key, -1) for key in rows_of(queries)], np.int32)
    found = s64.lookup(to_mlx(keys), to_mlx(queries))
    assert_same(found, wanted.reshape(columns_of(queries)[0].shape))


def check_table(batches):
    """Inserts each batch into a table that has to grow, and returns that."""
    dtypes = tuple(column.dtype for column in columns_of(to_mlx(batches[0])))
    is_tuple = isinstance(batches[0], tuple)
    table, ids = s64.KeyTable.empty(dtypes if is_tuple else dtypes[0], 1), {}
    for batch in batches:
        before = [ids.get(key, -1) for key in rows_of(batch)]
        assert_same(table.find(to_mlx(batch)), np.array(before, np.int32))
        table, found = table.insert(to_mlx(batch))
        wanted = [ids.setdefault(key, len(ids)) for key in rows_of(batch)]
        assert_same(found, np.array(wanted, np.int32))
    assert isinstance(table.keys, tuple) == is_tuple
    assert tuple(column.dtype for column in columns_of(table.keys)) == dtypes
    assert rows_of(tuple(map(to_numpy, columns_of(table.keys)))) == list(ids)
    assert table.find(table.keys).tolist() == list(range(len(ids)))
    return table


def check_nonzero(x, size=None, fill_value=0):
    """`x` is an MLX array."""
    found = s64.nonzero(x, size, fill_value)
    assert isinstance(found, tuple)
    fills = np.broadcast_to(fill_value, x.ndim)
    for ours, axis, fill in zip(found, np.nonzero(to_numpy(x)), fills, strict=True):
        length = len(axis) if size is None else size
        assert_same(ours, padded(axis.astype(np.int32), length, fill))


def regular_keys(count):
    """Distinct int64 keys, in patterns that defeat a weak hash."""
    i = np.arange(count, dtype=np.int64)
    return {
        "consecutive": i,
        "multiples of 2^20": i << 20,
        "only the high word": i << 32 | 12345,
        "only the top bits": i << (64 - (count - 1).bit_length()),
        "equal halves": i << 32 | i,
        "opposite halves": i << 32 | ~i & 0xFFFFFFFF,
        "a grid": i // 64 << 32 | i % 64,
        "seconds in nanoseconds": (i + 1_800_000_000) * 10**9,
    }
