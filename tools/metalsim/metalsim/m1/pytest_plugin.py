"""For `pytest --m1`: runs the tests as M1 code, and lists the kernels that ran."""

from collections.abc import Iterator

import pytest

import metalsim

_PREFIX = "scatter64_"
_profiles: dict[str, metalsim.Profile] = {}


@pytest.fixture(autouse=True)
def _as_m1_code() -> Iterator[None]:
    with metalsim.settings(m1=True):
        yield
    _profiles.update(metalsim.take_m1_profile())


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    write = terminalreporter.write_line
    write(
        f"\n{len(_profiles)} kernels ran as M1 code; Mesa {metalsim.mesa_version()}\n"
    )
    write("| Kernel | Registers | Spills | Code bytes |\n|---|---:|---:|---:|")
    for name, (registers, spills, code_bytes, _) in sorted(_profiles.items()):
        write(
            f"| {name.removeprefix(_PREFIX)} | {registers} | {spills} | {code_bytes} |"
        )
