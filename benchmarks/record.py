"""Runs benchmarks, and writes what each prints to its own section of a Markdown file.

The file's other sections stay as they are.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
HEADER = """# Results of `make {name}`

That command writes this file. [Performance](../../docs/reference/performance.md) has
the method and the terms.
"""


def output_of(command: list[str | Path]) -> str:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        lines = []
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        sys.exit(process.returncode)
    return "".join(lines).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="of the file in results/, without .md")
    parser.add_argument("scripts", nargs="+", help="in this folder, without .py")
    parser.add_argument("--python", default=sys.executable, help="what runs them")
    options = parser.parse_args()
    path = FOLDER / "results" / f"{options.name}.md"
    for script in options.scripts:
        output = output_of([*shlex.split(options.python), FOLDER / f"{script}.py"])
        text = path.read_text() if path.exists() else ""
        sections = dict(re.findall(r"(?ms)^## (\w+)\n\n(.*?)\n(?=\n## |\Z)", text))
        sections[script] = output
        body = "".join(
            f"\n## {name}\n\n{sections[name]}\n" for name in sorted(sections)
        )
        path.write_text(HEADER.format(name=options.name) + body)


if __name__ == "__main__":
    main()
