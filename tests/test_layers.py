"""Imports point one way: from the public modules down to the extension."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

pytestmark = [pytest.mark.quick, pytest.mark.cpu_only]

PACKAGE = "mlx_scatter64"
SOURCE = Path(__file__).parents[1] / "python" / PACKAGE

# Each layer may import itself and the rows below it, but not another in its own row.
LAYERS = [
    {"public"},
    {"_cli", "_patch"},
    {"_ops"},
    {"_dispatch"},
    {"_indexing"},
    {"_core"},
    {"_ext"},
]
DEPTH = {layer: depth for depth, row in enumerate(LAYERS) for layer in row}


def layer_of(parts):
    """`parts` are those of a module's path or dotted name, after the package's."""
    return parts[0] if parts and parts[0] in DEPTH else "public"


def imported_names(text, package):
    """The full name of all that a module imports, inside its functions too."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def wrong_imports(source):
    wrong = []
    for path in sorted(source.rglob("*.py")):
        parts = path.relative_to(source).parts
        importer, package = layer_of(parts), ".".join([PACKAGE, *parts[:-1]])
        for name in imported_names(path.read_text(encoding="utf-8"), package):
            top, *rest = name.split(".")
            imported = layer_of(rest)
            is_allowed = imported == importer or DEPTH[imported] > DEPTH[importer]
            if top == PACKAGE and not is_allowed:
                wrong.append(f"{'/'.join(parts)} imports {name}")
    return wrong


def test_each_layer_imports_only_the_layers_below_it():
    assert wrong_imports(SOURCE) == []


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("_core/a.py", "from .._ops.at import at", "_ops.at.at"),
        ("_core/a.py", "def late():\n    from .. import _indexing", "_indexing"),
        ("_ops/__init__.py", "import mlx_scatter64._cli.check", "_cli.check"),
        ("_ops/a.py", "from mlx_scatter64 import at", "at"),
        ("_cli/bench/a.py", "from ..._patch import switch", "_patch.switch"),
        ("_patch/a.py", "from .._cli import check", "_cli.check"),
    ],
)
def test_a_wrong_import_is_reported(tmp_path, file, text, name):
    path = tmp_path / file
    path.parent.mkdir(parents=True)
    path.write_text(f"import math\nfrom mlx_scatter64 import _ext\n{text}\n")
    assert wrong_imports(tmp_path) == [f"{file} imports {PACKAGE}.{name}"]
