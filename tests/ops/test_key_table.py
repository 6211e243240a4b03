"""`KeyTable`."""

import copy
import pickle
from functools import partial

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    consumes,
    initialize,
    multiple,
    rule,
    run_state_machine_as_test,
)
from mlx.utils import tree_flatten, tree_map

import mlx_scatter64 as s64
from bad_input import JUNK, check_error, huge, result_or_none
from graphs import pending_nodes
from keys import KEY_DTYPES, check_table, columns_of, extremes, regular_keys, rows_of
from mlx_scatter64 import KeyTable
from peak_memory import address_of
from reference import assert_same, to_mlx, to_numpy
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")


def dtype_of(names):
    dtypes = tuple(to_mlx(np.zeros(0, name)).dtype for name in names.split())
    return dtypes if len(dtypes) > 1 else dtypes[0]


def compiled_insert(table, keys):
    return mx.compile(lambda table, keys: table.insert(keys))(table, to_mlx(keys))


class Model:
    """A table, and the dict that it must agree with."""

    def __init__(self, table, ids, dropped=0):
        self.table, self.ids, self.dropped = table, ids, dropped

    def inserted(self, keys, is_compiled):
        ids, room = dict(self.ids), self.table.capacity
        for key in rows_of(keys):
            if not is_compiled or len(ids) < room:
                ids.setdefault(key, len(ids))
        if self.dropped and not is_compiled:
            self.check_error(lambda: self.table.insert(keys), "insert")
            return Model(self.table, self.ids, self.dropped)
        insert = compiled_insert if is_compiled else KeyTable.insert
        table, found = insert(self.table, keys)
        assert found.tolist() == [ids.get(key, -1) for key in rows_of(keys)]
        assert table.capacity == room or len(ids) > room
        return Model(table, ids, self.dropped + len(set(rows_of(keys)) - set(ids)))

    def check_error(self, call, name):
        remedy = f"reserve({len(self.ids) + self.dropped})"
        check_error(call, ValueError, f"KeyTable.{name}", remedy)


class Tables(RuleBasedStateMachine):
    """Tables that descend from one. A rule that consumes one lets it be reused."""

    models = Bundle("models")
    draws = st.lists(st.integers(0, 63), max_size=12)

    @initialize(
        target=models,
        names=st.sampled_from(["int64", "uint64", "int8", "int32 bool", "int8 uint64"]),
        capacity=st.integers(1, 9),
    )
    def start(self, names, capacity):
        self.names = names.split()
        return Model(KeyTable.empty(dtype_of(names), capacity), {})

    def keys(self, draws):
        columns = [np.resize(extremes(name), 64)[draws] for name in self.names]
        return tuple(columns) if len(columns) > 1 else columns[0]

    @rule(target=models, model=models, draws=draws, is_compiled=st.booleans())
    def insert_and_keep_the_old_table(self, model, draws, is_compiled):
        return model.inserted(self.keys(draws), is_compiled)

    @rule(
        target=models,
        model=consumes(models),
        steps=st.lists(st.tuples(draws, st.booleans()), min_size=1, max_size=5),
    )
    def insert(self, model, steps):
        for draws, is_compiled in steps:
            old, model = model, model.inserted(self.keys(draws), is_compiled)
            old.table = None
            mx.eval(model.table)
        return model

    @rule(target=models, model=models, more=st.integers(0, 9))
    def reserve(self, model, more):
        wanted = len(model.ids) + more
        if more < min(model.dropped, len(model.ids)):
            model.check_error(lambda: model.table.reserve(wanted), "reserve")
            return multiple()
        table = model.table.reserve(wanted)
        least = max(wanted, model.table.capacity)
        assert least <= table.capacity < max(2 * wanted, least + 1)
        return Model(table, model.ids)

    @rule(model=models)
    def find_every_key(self, model):
        queries, table = self.keys(range(64)), model.table
        found = mx.compile(lambda t, q: t.find(q))(table, to_mlx(queries))
        assert found.tolist() == [model.ids.get(key, -1) for key in rows_of(queries)]
        if model.dropped:
            model.check_error(lambda: table.find(queries), "find")
            model.check_error(lambda: table.keys, "keys")
            model.check_error(lambda: table.size, "size")
        else:
            assert_same(table.find(queries), to_numpy(found))
            assert rows_of(to_numpy_keys(table)) == list(model.ids)
            assert_same(table.size, np.array(len(model.ids), np.int32))


def to_numpy_keys(table):
    return tuple(map(to_numpy, columns_of(table.keys)))


def test_any_history_agrees_with_a_dict():
    examples = settings().max_examples // 8
    run_state_machine_as_test(
        Tables, settings=settings(max_examples=examples, stateful_step_count=20)
    )


@pytest.mark.quick("KeyTable", dtype="int64")
@pytest.mark.parametrize("dtype", KEY_DTYPES)
def test_every_value_is_a_key_and_is_found_by_value(dtype):
    keys = extremes(dtype)
    table = check_table([keys[::2], keys])
    ids = {key: n for n, key in enumerate(table.keys.tolist())}
    for other in KEY_DTYPES:
        wanted = [ids.get(query, 99) for query in extremes(other).tolist()]
        assert table.find(extremes(other), fill_value=99).tolist() == wanted


@pytest.mark.parametrize("dtype", KEY_DTYPES)
def test_a_key_of_another_dtype_is_inserted_by_value_or_refused(dtype):
    table = KeyTable.empty(dtype_of(dtype), 64)
    limits = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for other in KEY_DTYPES:
        keys = extremes(other)
        fits = np.array([limits[0] <= key <= limits[1] for key in keys.tolist()])
        distinct = list(dict.fromkeys(keys[fits].tolist()))
        assert table.insert(keys[fits])[0].keys.tolist() == distinct
        for key in keys[~fits][[0, -1]] if not fits.all() else []:
            call = partial(table.insert, np.array([0, key], other))
            check_error(call, ValueError, "KeyTable.insert", f"key {key} ", dtype)


@pytest.mark.parametrize("distinct", [1, 40, 1500, None])
@pytest.mark.races
def test_many_threads_that_race_for_the_same_keys(rng, distinct):
    pool = rng.integers(-(2**63), 2**63, 3000)
    keys = rng.choice(pool[:distinct], len(pool)) if distinct else pool
    check_table([keys[:500], keys[200:1700], keys])


@pytest.mark.parametrize("names", ["i4", "i4 i4", "i4 i4 i4", "i8 u8", "i8 i1 ?"])
def test_keys_of_each_width_that_differ_in_one_column(rng, names):
    values = rng.integers(-100, 100, (3, 150))
    for varied in range(len(names.split())):
        columns = [
            (values * (n == varied)).astype(t) for n, t in enumerate(names.split())
        ]
        check_table(list(zip(*columns, strict=True)))


def test_batches_that_each_fit_but_do_not_fit_together():
    check_table(np.arange(120).reshape(40, 3))


def test_regular_keys():
    for keys in regular_keys(256).values():
        check_table([keys[:99], keys])


@pytest.mark.parametrize("names", ["i4", "i8", "i4 i4 i4", "i8 i8"])
def test_a_table_moves_between_devices(rng, gpu, names):
    columns = tuple(rng.integers(-(2**31), 2**31, 900).astype(t) for t in names.split())
    table = KeyTable.empty(tuple(dtype_of(name) for name in names.split()))
    for stop, device in zip((300, 600, 900), (mx.cpu, gpu, mx.cpu), strict=True):
        table, ids = table.insert(tuple(c[:stop] for c in columns), stream=device)
        assert ids.tolist() == list(range(stop))
    assert table.find(columns, stream=gpu).tolist() == list(range(900))


@pytest.mark.parametrize("view", VIEWS)
def test_any_layout(rng, view):
    for dtype in ("int32", "int64"):
        values = (rng.integers(-4, 4, (5, 10)) << 29).astype(dtype)
        keys = VIEWS[view](to_mlx(values))
        wanted = pd.factorize(to_numpy(keys).ravel())[0].reshape(5, 10)
        table, ids = KeyTable.empty(keys.dtype).insert(keys)
        assert ids.tolist() == table.find(keys).tolist() == wanted.tolist()


def test_keys_as_users_hold_them():
    keys = np.array([2**40, -3, 2**40, 0])
    series = pd.Series(keys, index=[3, 2, 1, 0])
    for held in (keys.tolist(), tuple(keys), series, keys.astype(">i8")):
        table, ids = KeyTable.empty().insert(held)
        assert ids.tolist() == table.find(held).tolist() == [0, 1, 0, 2]
    table, one = KeyTable.empty(mx.uint64).insert(2**64 - 1)
    assert (one.tolist(), table.find([-1, 5]).tolist()) == (0, [-1, -1])
    table, none = table.insert([])
    assert_same(none, np.zeros(0, np.int32))
    assert_same(table.find(np.zeros((2, 0), int)), np.zeros((2, 0), np.int32))
    assert KeyTable.empty((mx.int8, mx.int8)).insert((1, 2))[1].tolist() == 0


def test_saved_keys_give_the_same_ids(rng, tmp_path):
    keys = rng.integers(-(2**63), 2**63, 300)
    table = check_table([keys[250:], keys])
    mx.save(tmp_path / "keys.npy", table.keys)
    loaded, _ = KeyTable.empty().insert(mx.load(tmp_path / "keys.npy"))
    assert_same(loaded.find(keys), to_numpy(table.find(keys)))


def test_a_copy_works_under_another_seed_of_the_hash():
    table, _ = KeyTable.empty().insert(range(50))
    copies = [pickle.loads(pickle.dumps(table)), copy.deepcopy(table)]
    s64._ext.set_hash_seed(12345)
    try:
        for each in copies:
            assert each.insert(range(60))[1].tolist() == list(range(60))
    finally:
        s64._ext.set_hash_seed(0)


def addresses_in(table):
    return [address_of(a) for _, a in tree_flatten(table) if a.size > 1]


@pytest.mark.parametrize("evaluated", ["table", "ids", "nothing"])
@pytest.mark.parametrize("insert", [KeyTable.insert, compiled_insert])
def test_an_insert_reuses_the_memory(insert, evaluated):
    table = KeyTable.empty(capacity=64)
    addresses, found = addresses_in(table), []
    # The later batches could overflow, so an insert has to count their new keys.
    for keys in (np.arange(9), np.arange(5, 20), np.arange(60) % 30, np.arange(40)):
        table, ids = insert(table, keys)
        found.append(ids)
        mx.eval({"table": table, "ids": ids, "nothing": []}[evaluated])
    assert addresses_in(table) == addresses
    assert table.keys.tolist() == found[-1].tolist() == list(range(40))


def test_reading_a_table_does_not_keep_its_memory():
    table, _ = KeyTable.empty(capacity=64).insert([4, 5])
    addresses, keys, size = addresses_in(table), table.keys, table.size
    mx.eval(keys)
    table, _ = table.insert(table.find([5]).astype(mx.int64))
    assert addresses_in(table) == addresses
    assert (keys.tolist(), size.item(), table.keys.tolist()) == ([4, 5], 2, [4, 5, 1])


def test_changing_what_a_table_gave_out_leaves_it_alone():
    table, ids = KeyTable.empty().insert([4, 5])
    size, keys = table.size, table.keys
    ids += 1
    size += 1
    keys += 1
    assert table.insert([5, 6])[1].tolist() == [1, 2]


def test_a_table_with_room_evaluates_nothing():
    keys = mx.arange(9) % 4
    table, _ = KeyTable.empty(capacity=18).insert(keys)
    table.insert(keys)[0].find(keys), table.size, table.reserve(99)
    assert pending_nodes(keys) != []


def test_a_table_grows_with_its_keys_and_not_with_its_batches():
    table, _ = KeyTable.empty(capacity=3).insert(np.arange(5000) % 3)
    assert table.capacity == 3
    assert table.insert([3])[0].capacity <= 8


def test_reserving_a_little_more_at_each_step_seldom_grows_it():
    table, capacities = KeyTable.empty(capacity=1), set()
    for size in range(1, 100):
        table = table.reserve(size)
        capacities.add(table.capacity)
    assert len(capacities) <= 8


def test_a_table_in_the_state_of_a_compiled_function():
    state = {"table": KeyTable.empty(capacity=3)}

    def step(keys):
        state["table"], ids = state["table"].insert(keys)
        return ids

    step = mx.compile(step, inputs=state, outputs=state)
    assert [step(mx.array(k)).tolist() for k in ([7, 5], [5, 9])] == [[0, 1], [1, 2]]
    assert state["table"].keys.tolist() == [7, 5, 9]
    assert step(mx.array([1, 7])).tolist() == [-1, 0]
    check_error(lambda: state["table"].size, ValueError, "KeyTable.size", "reserve(4)")


def test_a_table_as_an_attribute_of_a_module():
    model = nn.Linear(1, 1)
    model.table = KeyTable.empty()

    def step(keys):
        model.table, ids = model.table.insert(keys)
        return ids

    step = mx.compile(step, inputs=model.state, outputs=model.state)
    assert [step(mx.array(k)).tolist() for k in ([7, 5], [5, 9])] == [[0, 1], [1, 2]]
    assert model.table.keys.tolist() == [7, 5, 9]
    assert set(model.parameters()) == {"weight", "bias"}


def test_a_table_that_is_made_or_reserved_inside_compile():
    @mx.compile
    def two_batches(keys):
        table, _ = KeyTable.empty(capacity=2).insert(keys[:1])
        table, _ = table.insert([8, 9])
        return table.reserve(5).insert(keys), table.size

    (table, ids), size = two_batches(mx.array([7, 9]))
    assert (ids.tolist(), size.item()) == ([0, 2], 2)
    # Reserving inside a trace does not hide that 9 once got -1.
    check_error(lambda: table.keys, ValueError, "KeyTable.keys", "-1")


def test_a_compiled_function_returns_a_table_that_it_did_not_take():
    table = KeyTable.empty(capacity=1)
    mx.eval(table)
    _, larger = mx.compile(lambda x: (x + 0, table.reserve(2)))(K)
    assert larger.insert(K)[1].tolist() == [0, 1]


def test_a_table_grows_inside_a_gradient():
    def loss(state):
        table, ids = state["table"].insert(state["x"].astype(mx.int32))
        return (state["x"] * (ids + table.find([2]))).sum()

    state = {"table": KeyTable.empty(capacity=1), "x": mx.array([1.5, 2.5, 3.5])}
    assert mx.grad(loss)(state)["x"].tolist() == [1, 2, 3]


def test_a_batch_of_tables():
    start, _ = KeyTable.empty(capacity=4).insert([5])
    tables, ids = mx.vmap(start.insert)(mx.array([[6, 5], [7, 8]]))
    assert ids.tolist() == [[1, 0], [1, 2]]
    found = mx.vmap(lambda table: table.find([8, 6]))(tables)
    assert found.tolist() == [[-1, 1], [2, -1]]
    assert tree_map(lambda a: a[1], tables).keys.tolist() == [5, 7, 8]
    check_error(lambda: tables.size, ValueError, "KeyTable.size", "mx.vmap")


def test_a_table_of_zeros_is_empty():
    table = tree_map(mx.zeros_like, KeyTable.empty().insert([5, 6])[0])
    assert table.insert([6, 0])[1].tolist() == [0, 1]


@pytest.mark.parametrize("change", [mx.ones_like, mx.bitwise_invert, lambda a: a + 7])
def test_a_table_whose_arrays_were_changed_neither_hangs_nor_crashes(change):
    table = tree_map(change, KeyTable.empty(capacity=16).insert([5, 6])[0])
    assert result_or_none("KeyTable.insert", lambda: table.insert([1])) is None
    table, ids = compiled_insert(table, np.arange(9))
    mx.eval(table)
    assert ids.size == mx.compile(KeyTable.find)(table, ids).size == 9
    assert len(ids.tolist()) == 9


K = mx.array([1, 2])


empty = KeyTable.empty


def as_floats(table):
    return tree_map(lambda a: a.astype(mx.float32) if a.size > 1 else a, table)


ERRORS = {
    "a float dtype": (lambda: empty(mx.float32), TypeError, "empty", "float32"),
    "NumPy's dtype": (lambda: empty(np.int64), TypeError, "empty", "MLX"),
    "no columns": (lambda: empty(()), TypeError, "empty", "tuple"),
    "a negative capacity": (lambda: empty(mx.int8, -1), ValueError, "empty", "-1"),
    "capacity": (lambda: empty().reserve(2**29 + 1), ValueError, "reserve", str(2**29)),
    "no capacity": (lambda: empty().reserve(None), TypeError, "reserve", "None"),
    "floats": (lambda: empty().insert([0.5]), TypeError, "insert", "float32"),
    "too few columns": (
        lambda: empty((mx.int8,) * 2).insert(K[:1]), ValueError, "insert", "2 columns"),
    "too many columns": (lambda: empty().find((K, K)), ValueError, "find", "of 2"),
    "a fill": (lambda: empty().find(K, 2**31), ValueError, "find", "fill_value"),
    "a stream": (lambda: empty().insert(K, "gpu"), TypeError, "insert", "stream"),
    "wider keys in a trace": (
        lambda: compiled_insert(empty(mx.int8), K), ValueError, "insert", "int8"),
    "keys in a trace": (
        lambda: mx.compile(lambda t: t.keys)(empty()), ValueError, "keys", "outside"),
    "shapeless": (
        lambda: mx.compile(KeyTable.find, shapeless=True)(empty(), K).tolist(),
        ValueError, "find", "shapeless"),
    "rows": (
        lambda: empty(mx.int8).insert(huge(2**20, 2**20)),
        ValueError, "insert", str(2**40)),
    "tables": (
        lambda: mx.vmap(empty().insert)(huge(2**20, 1)),
        ValueError, "insert", "1024", "column"),
    "changed arrays": (
        lambda: as_floats(empty()).find(K), ValueError, "find", "changed"),
}  # fmt: skip


@pytest.mark.parametrize("case", ERRORS)
def test_errors(case):
    call, kind, method, *fragments = ERRORS[case]
    check_error(call, kind, f"KeyTable.{method}", *fragments)


def test_a_table_is_not_taken_for_a_tuple_of_keys():
    check_error(lambda: len(empty()), TypeError, "KeyTable", "size")
    check_error(lambda: 1 in empty(), TypeError, "KeyTable", "find")
    check_error(lambda: KeyTable([1, 2]).find(K), TypeError, "KeyTable", "empty")


@settings(max_examples=settings().max_examples // 3)
@given(JUNK)
def test_any_input_gives_a_result_or_an_error_that_names_the_op(junk):
    result_or_none("KeyTable.empty", lambda: empty(junk))
    for table in (empty(mx.int8, 2), empty((mx.int64, mx.bool_), 2)):
        result = result_or_none("KeyTable.insert", lambda t=table: t.insert(junk))
        found = result_or_none("KeyTable.find", lambda t=table: t.find(junk))
        if result is not None:
            assert_same(result[0].find(junk), to_numpy(result[1]))
            assert (to_numpy(found) == -1).all()
