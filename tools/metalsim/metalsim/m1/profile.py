"""What Mesa reports about a kernel, and how often each of its instructions ran."""

import re
from typing import NamedTuple


class Profile(NamedTuple):
    # 32-bit registers of each thread.
    registers: int
    # Instructions that save a register to memory because registers ran out.
    spills: int
    code_bytes: int
    # A line for each instruction: how often a SIMD group issued it, then its text.
    listing: str


def read_profiles(text: str) -> dict[str, Profile]:
    """Reads what take_profile() in src/m1/executor.h writes."""
    profiles = {}
    for block in text.split("\n\n")[:-1]:
        name, statistics, listing = block.split("\n", 2)
        [(size, halves, spills)] = re.findall(
            r"(\d+) code size, (\d+) gprs.* (\d+):\d+ spills", statistics
        )
        registers = (int(halves) + 1) // 2  # Mesa counts 16-bit halves.
        profiles[name] = Profile(registers, int(spills), int(size), listing)
    return dict(sorted(profiles.items()))
