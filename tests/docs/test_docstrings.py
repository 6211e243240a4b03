"""The examples in docstrings give the results that they show."""

import doctest
import importlib
import pkgutil

import pytest

PACKAGES = ["mlx_scatter64._ops", "mlx_scatter64._patch.mlx"]


def modules_with_examples(package):
    folders = importlib.import_module(package).__path__
    for found in pkgutil.walk_packages(folders, prefix=f"{package}."):
        module = importlib.import_module(found.name)
        if any(
            docstring.examples for docstring in doctest.DocTestFinder().find(module)
        ):
            yield module


@pytest.mark.parametrize("package", PACKAGES)
def test_docstring_examples(stream, package):
    modules = list(modules_with_examples(package))
    assert modules
    assert [m.__name__ for m in modules if doctest.testmod(m).failed] == []
