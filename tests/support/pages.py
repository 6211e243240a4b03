"""Runs the Python blocks of a page of the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def check_printed(page, capsys):
    """Each `print` must print the comment beside it."""
    text = (ROOT / page).read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    exec(code, {})
    promised = re.findall(r"^ *print\(.*\) +# (.*)$", code, re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
