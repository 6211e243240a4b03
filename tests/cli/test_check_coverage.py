"""`check` is all that the user of an untested MLX has, so it uses each op we do."""

import ast
import functools
from pathlib import Path

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._cli.check.composites import COMPOSITES
from public_calls import DTYPES, arguments, supported_calls, with_derivatives

pytestmark = pytest.mark.simulator

KINDS = {
    "bool": mx.bool_,
    "integer": mx.integer,
    "float": mx.floating,
    "complex": mx.complexfloating,
}
# They only move elements, so they are the same for every kind of dtype.
MOVES = {"Broadcast", "Concatenate", "Contiguous", "Copy", "ExpandDims", "Full"}
MOVES |= {"Slice", "Split", "Squeeze", "StopGradient", "View"}


def primitives_of(results):
    from metalsim._host import mlx_nodes

    found = set()
    for name, inputs, _ in mlx_nodes(results):
        name = name.split()[0]
        if name in MOVES or not inputs:
            found.add(name)
        else:
            kind = next(
                k for k, v in KINDS.items() if mx.issubdtype(inputs[-1].dtype, v)
            )
            found.add(f"{name} of {kind}")
    return found


def test_it_transforms_each_primitive_that_a_call_or_its_derivatives_use():
    used, checked = set(), set()
    for dtype in DTYPES:
        for call in supported_calls(dtype).values():
            used |= primitives_of(with_derivatives(call, *arguments(dtype)))
    for composite in COMPOSITES:
        if composite.can_be_traced:
            arrays = [mx.array(values, dtype) for dtype, values in composite.arguments]
            with mx.stream(mx.cpu if arrays[0].dtype == mx.float64 else mx.gpu):
                checked |= primitives_of([composite.results(*arrays)])
    assert len(used) > 50
    assert used - checked == set()


def functions_in_the_source():
    """Those of `mlx.core` that are ops, which is to say that they take a stream."""
    for layer in ("_core", "_dispatch", "_indexing", "_ops"):
        for path in Path(s64.__file__).with_name(layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                match node:
                    case ast.Attribute(value=ast.Name(id="mx"), attr=name):
                        signature = (getattr(mx, name).__doc__ or "").partition("\n")[0]
                        if "stream:" in signature:
                            yield name


def test_it_calls_each_op_that_the_source_names(monkeypatch):
    # Only older releases of MLX need these.
    uncalled = set(functions_in_the_source()) - {
        "broadcast_arrays",
        "exp",
        "isfinite",
        "where",
    }
    assert len(uncalled) > 40

    def record(name, function, *arguments, **options):
        uncalled.discard(name)
        return function(*arguments, **options)

    for name in list(uncalled):
        monkeypatch.setattr(
            mx, name, functools.partial(record, name, getattr(mx, name))
        )
    for composite in COMPOSITES:
        for case in composite.cases():
            if case.transform != "compile":
                case.problem().scatter()
    assert uncalled == set()
