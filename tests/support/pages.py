"""Reads the pages of the docs, and runs their Python examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def read(page):
    """`page` is a path from the root of the repository."""
    return (ROOT / page).read_text(encoding="utf-8")


def python_code(page):
    """The page's Python blocks as one program, so each can use the ones before it."""
    return "".join(re.findall(r"```python\n(.*?)```", read(page), re.DOTALL))


def check_printed(page, capsys):
    """Runs the page's examples. Each `print` must print the comment beside it."""
    code = python_code(page)
    exec(code, {})
    promised = re.findall(r"^ *print\(.*\) +# (.*)$", code, re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
