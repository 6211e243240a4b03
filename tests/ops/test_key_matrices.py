"""A matrix with a key in each row gives what a tuple of its columns does."""

from functools import partial

import mlx.core as mx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from bad_input import check_error, huge
from keys import KEY_DTYPES, check_groups, extremes, first_rows, rows_of
from reference import assert_same, to_mlx, to_numpy
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")


def columns(matrix):
    return tuple(np.moveaxis(matrix, -1, 0))


def check_matrix_groups(groups, matrix, size=None, sort=False):
    assert groups.keys.shape == (len(groups.first), matrix.shape[1])
    by_column = groups._replace(keys=tuple(groups.keys.T))
    check_groups(by_column, columns(matrix), size, sort)


def numbers_of(queries, numbers):
    found = [numbers.get(key, -1) for key in rows_of(columns(queries))]
    return np.array(found, np.int32).reshape(queries.shape[:-1])


@settings(max_examples=settings().max_examples // 4)
@given(
    dtypes=st.tuples(st.sampled_from(KEY_DTYPES), st.sampled_from(KEY_DTYPES)),
    shape=st.tuples(st.integers(0, 40), st.integers(1, 4)),
    size=st.none() | st.integers(0, 50),
    seed=st.integers(0, 2**32),
)
def test_drawn_matrices_match_a_dict(dtypes, shape, size, seed):
    rng = np.random.default_rng(seed)
    keys = rng.choice(rng.choice(extremes(dtypes[0]), 3), shape)
    sort = bool(seed % 2)
    check_matrix_groups(s64.group(to_mlx(keys), size, sort), keys, size, sort)

    # In another dtype, some of these are other values.
    queries = np.stack([keys, keys[::-1, ::-1]]).astype(dtypes[1])
    first = first_rows(columns(keys))
    table, ids = s64.KeyTable.empty((to_mlx(keys).dtype,) * shape[1]).insert(keys)
    numbers = {key: number for number, key in enumerate(first)}
    assert_same(ids, numbers_of(keys, numbers))
    for given_queries in (queries, columns(queries)):
        assert_same(table.find(given_queries), numbers_of(queries, numbers))
        for given_keys in (keys, columns(keys)):
            assert_same(
                s64.lookup(given_keys, given_queries), numbers_of(queries, first)
            )


def test_one_column_out_of_range_is_enough_to_miss():
    keys = np.int32([[1, -1], [1, 0]])
    queries = np.uint64([[1, 2**64 - 1], [1, 2**32], [1, 0]])
    table, _ = s64.KeyTable.empty((mx.int32,) * 2).insert(keys)
    assert s64.lookup(keys, queries).tolist() == [-1, -1, 1]
    assert table.find(queries).tolist() == [-1, -1, 1]
    check_error(
        partial(table.insert, queries[1:]), ValueError, "KeyTable.insert", "int32"
    )


def test_each_column_of_a_table_keeps_its_own_range():
    table, ids = s64.KeyTable.empty((mx.int8, mx.int64)).insert([[1, 2**40], [-1, 300]])
    assert ids.tolist() == [0, 1]
    assert [column.tolist() for column in table.keys] == [[1, -1], [2**40, 300]]
    assert table.find([[257, 2**40], [-1, 300]]).tolist() == [-1, 1]
    check_error(
        partial(table.insert, [[300, 1]]), ValueError, "KeyTable.insert", "int8"
    )


@pytest.mark.parametrize("view", VIEWS)
def test_any_layout(rng, view):
    keys = VIEWS[view](to_mlx(rng.integers(-1, 2, (40, 3)).astype(np.int32)))
    groups = s64.group(keys, sort=True)
    check_matrix_groups(groups, to_numpy(keys), sort=True)
    assert_same(s64.lookup(groups.keys, keys), to_numpy(groups.ids))


def test_matrices_as_users_hold_them():
    keys = np.array([[2**40, 1], [0, 1], [2**40, 1]])
    rows = list(map(tuple, keys.tolist()))
    for held in (keys.tolist(), rows, np.asfortranarray(keys), pd.DataFrame(keys)):
        check_matrix_groups(s64.group(held), keys)
        assert s64.lookup(held, held).tolist() == [0, 1, 0]
    assert s64.lookup(keys, [0, 1]).tolist() == s64.lookup(keys, (0, 1)).tolist() == 1


def test_fill_values():
    for fill, padding in [(None, [1, 2]), (9, [9, 9]), ((8, 2**40), [8, 2**40])]:
        assert s64.group([[1, 2]], 2, fill_value=fill).keys.tolist() == [
            [1, 2],
            padding,
        ]


def test_under_compile_and_vmap(rng):
    def steps(keys):
        table, ids = s64.KeyTable.empty((mx.int32,) * 2, 9).insert(keys)
        groups = s64.group(keys, 9)
        return groups.keys, ids, table.find(keys), s64.lookup(groups.keys, keys)

    batch = rng.integers(3, size=(4, 12, 2), dtype=np.int32)
    for function in (mx.vmap(steps), mx.compile(mx.vmap(steps))):
        distinct, *numberings = map(to_numpy, function(mx.array(batch)))
        for ids in numberings:
            assert_same(np.take_along_axis(distinct, ids[..., None], 1), batch)


M = mx.array([[1, 2, 3]])
TABLE = partial(s64.KeyTable.empty, (mx.int32,) * 2)
ERRORS = {
    "three axes": (lambda: s64.group(M[None]), "group", "(1, 1, 3)", "matrix"),
    "no columns": (lambda: s64.group(M[:, :0]), "group", "(1, 0)", "from 1"),
    "many columns": (lambda: s64.group(huge(3, 4097)), "group", "(3, 4097)", "4096"),
    "a tuple of matrices": (lambda: s64.group((M, M)), "group", "(1, 3)", "vectors"),
    "a list of arrays": (lambda: s64.group([M[0], M[0]]), "group", "tuple", "stack"),
    "listed queries": (lambda: s64.lookup(M, [M[0]] * 3), "lookup", "queries", "tuple"),
    "narrow queries": (lambda: s64.lookup(M, M.T), "lookup", "3 columns", "(3, 1)"),
    "few columns": (lambda: s64.lookup(M, (1, 2)), "lookup", "3 columns", "tuple of 2"),
    "a fill": (lambda: s64.group(M, 2, fill_value=(1, 2)), "group", "3 columns"),
    "a table": (lambda: TABLE().insert(M), "KeyTable.insert", "2 columns", "(1, 3)"),
}


@pytest.mark.parametrize("case", ERRORS)
def test_errors(case):
    call, op, *fragments = ERRORS[case]
    check_error(call, ValueError, op, *fragments)
