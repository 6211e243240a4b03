"""What Mesa reports about a kernel, and where its instructions went."""

import re
from typing import NamedTuple


class Profile(NamedTuple):
    # 32-bit registers of each thread.
    registers: int
    # Instructions that move a register to memory, for want of room.
    spills: int
    code_bytes: int
    # Each instruction, after the times that a SIMD group issued it.
    listing: str


def read_profiles(text: str) -> dict[str, Profile]:
    """Reads what take_profile() in src/executor.h writes."""
    profiles = {}
    for block in text.split("\n\n")[:-1]:
        name, statistics, listing = block.split("\n", 2)
        [(size, halves, spills)] = re.findall(
            r"(\d+) code size, (\d+) gprs.* (\d+):\d+ spills", statistics
        )
        profiles[name] = Profile(-(-int(halves) // 2), int(spills), int(size), listing)
    return dict(sorted(profiles.items()))
