"""`group` and `lookup`."""

import array
from functools import partial

import mlx.core as mx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import mlx_scatter64 as s64
from bad_input import JUNK, check_error, huge
from graphs import pending_nodes
from keys import (
    KEY_DTYPES,
    check_group,
    check_groups,
    check_lookup,
    extremes,
    regular_keys,
)
from reference import assert_same, to_mlx, to_numpy
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")
# A share of the profile's examples, since each runs up to fifty kernels.
fewer_examples = settings(max_examples=settings().max_examples // 3)


def column(dtype, shape):
    """Most values come from a few, so that keys repeat."""
    few = st.lists(st.sampled_from(list(extremes(dtype))), min_size=1, max_size=4)
    values = few.map(lambda few: st.sampled_from(few) | hnp.from_dtype(np.dtype(dtype)))
    return values.flatmap(lambda v: hnp.arrays(dtype, shape, elements=v))


@st.composite
def tables(draw, widths=None, shapes=None):
    width = draw(st.integers(1, 3) if widths is None else widths)
    shape = draw(st.integers(0, 70) if shapes is None else shapes)
    dtypes = st.sampled_from(["int64", "uint64"]) | st.sampled_from(KEY_DTYPES)
    return tuple(draw(column(draw(dtypes), shape)) for _ in range(width))


@fewer_examples
@given(tables(), st.none() | st.integers(0, 80), st.booleans())
def test_drawn_groups_match_a_dict(columns, size, sort):
    check_group(columns if len(columns) > 1 else columns[0], size, sort)


@fewer_examples
@given(tables(), st.data())
def test_drawn_lookups_match_a_dict(keys, data):
    shapes = hnp.array_shapes(min_dims=0, min_side=0)
    check_lookup(keys, data.draw(tables(st.just(len(keys)), shapes)))
    # The keys themselves, in other dtypes, where they may be other values.
    dtypes = st.sampled_from(KEY_DTYPES)
    check_lookup(keys, tuple(key[::-1].astype(data.draw(dtypes)) for key in keys))


@pytest.mark.quick("group", "Groups", dtype="int64")
@pytest.mark.parametrize("dtype", KEY_DTYPES)
def test_sorted_groups_are_those_of_numpy(dtype):
    keys = np.random.default_rng(0).choice(extremes(dtype), 300)
    distinct, first, ids = np.unique(keys, return_index=True, return_inverse=True)
    groups = s64.group(to_mlx(keys), sort=True)
    assert_same(groups.keys, distinct)
    assert groups.first.tolist() == first.tolist()
    assert groups.ids.tolist() == ids.tolist()


@pytest.mark.quick("lookup", dtype="uint64")
@pytest.mark.parametrize("dtype", KEY_DTYPES)
def test_each_pair_of_dtypes_compares_by_value(dtype):
    for other in KEY_DTYPES:
        check_lookup(extremes(dtype), extremes(other))


@pytest.mark.parametrize("distinct", [1, 40, 1500, None])
@pytest.mark.races
def test_many_threads_that_race_for_the_same_keys(distinct):
    rng = np.random.default_rng(1)
    pool = rng.integers(-(2**63), 2**63, 4100)
    keys = rng.choice(pool[:distinct], len(pool)) if distinct else pool
    check_group(keys)
    check_lookup(keys, pool[::5])


@pytest.mark.parametrize("dtypes", ["i4", "i8", "i4 i4 i4"])
@pytest.mark.races
def test_a_few_queries_in_many_keys(rng, dtypes):
    """The table then holds the queries, of which some repeat and some are missing."""
    top = 9 if " " in dtypes else 3000
    keys, queries = (
        tuple(rng.integers(-top, top, size).astype(dtype) for dtype in dtypes.split())
        for size in (6000, 400)
    )
    check_lookup(keys, queries)
    check_lookup(keys, tuple(column.reshape(20, 20)[:, ::3] for column in queries))


@pytest.mark.parametrize("dtypes", ["i8", "u4", "i4 u8", "i2 ? i4"])
def test_sorting_more_groups_than_one_tile(dtypes):
    rng = np.random.default_rng(2)
    *leading, last = dtypes.split()
    columns = [rng.integers(-1, 2, 400).astype(dtype) for dtype in leading]
    columns += [rng.integers(-(2**63), 2**63, 400).astype(last)]
    rows = rng.integers(400, size=900)
    check_group(tuple(column[rows] for column in columns), 100, sort=True)


@pytest.mark.parametrize("width", [2, 3])
def test_keys_that_differ_in_one_word(width):
    """They are so many that some searches meet another key with the same tag."""
    values = np.random.default_rng(0).integers(2**31, size=2**17, dtype=np.int32)
    first = np.unique(values, return_index=True, return_inverse=True)
    for varied in (0, width - 1):
        keys = tuple(mx.array(values * (n == varied)) for n in range(width))
        assert_same(s64.lookup(keys, keys), first[1][first[2]].astype(np.int32))


def test_regular_keys():
    for keys in regular_keys(256).values():
        check_group(np.tile(keys, 2))


@pytest.mark.parametrize("view", VIEWS)
def test_any_layout(view):
    values = np.random.default_rng(3).integers(-4, 4, 50) << 29
    for dtype in ("int32", "int64"):
        keys = VIEWS[view](to_mlx(values.astype(dtype)))
        groups = s64.group(keys)
        check_groups(groups, to_numpy(keys))
        assert_same(
            s64.lookup(keys, keys), to_numpy(groups.first)[to_numpy(groups.ids)]
        )


def test_keys_as_users_hold_them():
    keys = np.array([2**40, -3, 2**40, 0])
    frame = pd.DataFrame({"key": keys}, index=[3, 2, 1, 0])
    for held in (
        keys.tolist(),
        tuple(keys),
        tuple(keys.tolist()),
        frame["key"],
        keys.astype(">i8"),
        array.array("q", keys),
    ):
        check_groups(s64.group(held), keys)
        assert s64.lookup(held, held).tolist() == [0, 1, 0, 3]
    hashes = [2**64 - 1, 5, 2**63, 5]
    check_groups(s64.group(hashes), np.array(hashes, np.uint64))
    assert s64.lookup(hashes, [-1, 5]).tolist() == [-1, 1]
    assert s64.lookup(range(9), 7).tolist() == 7
    assert s64.lookup(([1, 1], [2, 3]), (1, 3)).tolist() == 1
    mask = np.array([255, 0, 1], np.uint8).view(bool)
    check_groups(s64.group(mask), np.array([True, False, True]))
    check_groups(s64.group([]), np.zeros(0, np.int64))


def test_the_segment_ops_drop_the_groups_that_did_not_fit():
    groups = s64.group([7, 5, 9, 7, 9], size=2)
    assert s64.segment_sum([1, 2, 4, 8, 16], groups.ids, 2).tolist() == [9, 2]
    assert groups.num_groups.item() == 3


def test_a_lookup_never_finds_the_padding():
    groups = s64.group([7, 5], size=4)
    assert s64.lookup(groups.keys, [0, -1, 5, 7]).tolist() == [-1, -1, 1, 0]


def test_with_a_size_nothing_is_evaluated():
    keys = mx.arange(9) % 4
    s64.group(keys, 3, sort=True), s64.lookup(keys, keys)
    assert pending_nodes(keys) != []


def test_under_compile():
    # Calls that differ in one argument must not be merged.
    calls = [(4, False), (4, True), (2, True)]

    @mx.compile
    def both_orders(a, b):
        return [s64.group((a, b), *call) for call in calls], s64.lookup(a, b)

    for a, b in np.array([[[3, 1, 3], [1, 3, 1]], [[2**40, 5, 0], [0, 0, 5]]]):
        results, rows = both_orders(mx.array(a), mx.array(b))
        for result, call in zip(results, calls, strict=True):
            check_groups(result, (a, b), *call)
        assert_same(rows, to_numpy(s64.lookup(a, b)))


def test_a_gradient_passes_by_keys_that_were_made_from_floats():
    def loss(x):
        groups = s64.group(x.astype(mx.int32), 2)
        rows = s64.lookup(groups.keys, x.astype(mx.int32))
        return s64.segment_max(x, groups.ids, 2)[rows].sum()

    assert mx.grad(loss)(mx.array([1.25, 2.5, 1.5])).tolist() == [0, 1, 2]


K = mx.array([1, 2])
ERRORS = {
    "floats": (lambda: s64.group([0.5]), TypeError, "group", "float32", "view"),
    "a float column": (
        lambda: s64.group((K, np.ones(2))), TypeError, "group", "float64", "astype"),
    "float queries": (lambda: s64.lookup(K, 1.0), TypeError, "lookup", "queries"),
    "text": (lambda: s64.group(np.array(["a"])), TypeError, "group", "U1", "numbers"),
    "dates": (
        lambda: s64.group(np.zeros(1, "M8[ns]")), TypeError, "group", "ticks"),
    "missing values": (
        lambda: s64.group(pd.array([2**60, None])), TypeError, "group", "missing"),
    "no common dtype": (
        lambda: s64.group([-1, 2**63]), ValueError, "group", "-1", "uint64"),
    "a scalar": (lambda: s64.lookup(1, 1), ValueError, "lookup", "shape ()", "vector"),
    "ragged columns": (lambda: s64.group((K, [1])), ValueError, "group", "(2,), (1,)"),
    "too few columns": (
        lambda: s64.lookup((K, K), (K,)), ValueError, "lookup", "2 columns", "of 1"),
    "too many columns": (
        lambda: s64.lookup(K, (K, K)), ValueError, "lookup", "tuple of 2", "one array"),
    "a negative size": (lambda: s64.group(K, -1), ValueError, "group", "-1", "size"),
    "a flag": (lambda: s64.group(K, sort=1), TypeError, "group", "sort", "True"),
    "a stream": (lambda: s64.lookup(K, K, "gpu"), TypeError, "lookup", "stream"),
    "compile": (lambda: mx.compile(s64.group)(K), ValueError, "group", "pass size"),
    "vmap": (lambda: mx.vmap(s64.group)(K[None]), ValueError, "group", "pass size"),
    "shapeless": (
        lambda: mx.compile(lambda k: s64.lookup(k, k), shapeless=True)(K + 1).item(),
        ValueError, "lookup", "shapeless"),
    "rows": (lambda: s64.group(huge(2**30 + 1)), ValueError, "group", str(2**30 + 1)),
    "size": (lambda: s64.group(K, 2**30 + 1), ValueError, "group", str(2**30), "Split"),
    "keys": (lambda: s64.lookup(huge(2**30 + 1), K), ValueError, "lookup", "keys"),
    "queries": (
        lambda: s64.lookup(K, huge(2**16, 2**16)), ValueError, "lookup", str(2**32)),
    "a batch of rows": (
        lambda: mx.vmap(lambda k: s64.group(k, 1).ids)(huge(2**16, 2**16)),
        ValueError, "group", str(2**32), "batch"),
    "a batch of lookups": (
        lambda: mx.vmap(lambda k: s64.lookup(k, K))(huge(2**16, 2**16)),
        ValueError, "lookup", str(2**32), "batch"),
}  # fmt: skip


@pytest.mark.parametrize("case", ERRORS)
def test_errors(case):
    check_error(*ERRORS[case])


@fewer_examples
@given(JUNK, JUNK)
def test_any_input_gives_a_result_or_an_error_that_names_the_op(a, b):
    for op, call in [
        ("group", lambda: s64.group(a).ids),
        ("lookup", lambda: s64.lookup(a, b)),
        ("lookup", lambda: s64.lookup((K, K), b)),
        ("nonzero", lambda: s64.nonzero(a, 2, b)[0]),
    ]:
        try:
            outcome = to_numpy(call()).dtype == np.int32
        except (TypeError, ValueError) as error:
            outcome = str(error).startswith(f"[{op}] ")
        assert outcome


def test_fill_values_keep_a_scatter_off_real_rows():
    groups = s64.group([2, 0, 2], size=4, fill_value=3)
    assert groups.keys.tolist() == [2, 0, 3, 3]
    assert s64.at(mx.zeros(3))[groups.keys].set([5, 6, 0, 0]).tolist() == [6, 0, 5]
    columns = s64.group(([1], np.uint64([2])), size=2, fill_value=(-1, 2**64 - 1)).keys
    assert [column.tolist() for column in columns] == [[1, -1], [2, 2**64 - 1]]
    rows = s64.lookup([7, 2**64 - 1], [9, 7, -1], fill_value=2)
    assert rows.tolist() == [2, 0, 2]
    assert s64.at(mx.zeros(2))[rows].add(1).tolist() == [1, 0]


def test_bad_fill_values():
    for fill, kind, text in [
        (0.5, TypeError, "0.5"),
        (300, ValueError, "uint8"),
        ((1, 2), ValueError, "length 2"),
    ]:
        call = partial(s64.group, np.uint8([1]), 2, fill_value=fill)
        check_error(call, kind, "group", "fill_value", text)
    call = partial(s64.lookup, [1], [1], fill_value=2**31)
    check_error(call, ValueError, "lookup", "fill_value")


@pytest.mark.parametrize("seed", [1, -(2**63), 0x1234_5678_9ABC_DEF0])
def test_no_result_depends_on_the_seed_of_the_hash(seed):
    keys = np.random.default_rng(0).integers(0, 300, 2000) * 46_368
    s64._ext.set_hash_seed(seed)
    try:
        check_group(keys)
        check_lookup(keys, keys + keys % 5)
        sums = s64.segment_sum(mx.ones(keys.size, mx.bfloat16), keys // 64)
        assert_same(sums, np.bincount(keys // 64).astype("bfloat16"))
    finally:
        s64._ext.set_hash_seed(0)
