"""Check `_ext.pyi` against the extension, with mypy's stubtest."""

import ast
import string
import sys
from pathlib import Path

from mypy import stubtest

from mlx_scatter64 import _ext


def plain_function(signature: str) -> object:
    """stubtest can read these parameters, and cannot read a nanobind function's."""
    (definition,) = ast.parse(f"{signature}: ...").body
    assert isinstance(definition, ast.FunctionDef)
    # nanobind numbers unnamed parameters. To stubtest, one letter matches any name.
    for parameter, letter in zip(
        definition.args.posonlyargs, string.ascii_lowercase, strict=False
    ):
        parameter.arg = letter
    for parameter in (*definition.args.posonlyargs, *definition.args.args):
        parameter.annotation = None
    return eval(f"lambda {ast.unparse(definition.args)}: None", vars(_ext))


if __name__ == "__main__":
    for name, value in list(vars(_ext).items()):
        if hasattr(value, "__nb_signature__"):
            setattr(_ext, name, plain_function(value.__nb_signature__[0][0]))
    allowed = str(Path(__file__).with_name("stub_allowlist.txt"))
    arguments = ["--mypy-config-file=pyproject.toml", "--allowlist", allowed]
    sys.exit(stubtest.test_stubs(stubtest.parse_options([*arguments, _ext.__name__])))
