"""The table of reductions, against NumPy and the public methods."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._core.reductions import BY_METHOD, identity
from reference import ALL_DTYPES, UFUNCS, methods_of, to_mlx


def test_every_row_of_the_table_has_a_method_and_an_oracle():
    selection = s64.at(mx.zeros(1))[0]
    methods = {name for name in dir(selection) if not name.startswith("_")}
    assert (
        set(BY_METHOD) == methods - {"get", "max", "min", "power"} == {*UFUNCS, "set"}
    )


def extremes(dtype):
    kind = np.dtype(dtype).kind
    if kind in "iu":
        return [np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max]
    return [False, True] if kind == "b" else [-3, 1, 2]


@pytest.mark.parametrize(
    ("dtype", "method"),
    [(d, m) for d in ALL_DTYPES for m in methods_of(d) if m != "set"],
)
def test_an_identity_changes_no_value(dtype, method):
    values = np.array(extremes(dtype), dtype)
    neutral = identity(BY_METHOD[method], to_mlx(values).dtype)
    result = UFUNCS[method](values, np.array(neutral, dtype))
    assert result.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["add", "sum"], 8),
        (["multiply", "mul", "prod"], 15),
        (["maximum", "max", "amax"], 5),
        (["minimum", "min", "amin"], 1),
        (["set", "none"], 3),
    ],
)
def test_every_function_takes_the_same_names(names, wanted):
    x, index, updates = mx.array([0 if "add" in names else 1]), [0, 0], [5, 3]
    for name in names:
        results = [
            s64.scatter_elements(x, index, updates, reduction=name),
            s64.scatter_nd(x, [[0], [0]], updates, name),
            s64.distributed.scatter(x, index, updates, name),
            s64.distributed.sharded_scatter(x, index, updates, name),
        ]
        assert [result.item() for result in results] == [wanted] * 4
