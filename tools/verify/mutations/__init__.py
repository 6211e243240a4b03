"""The faults that mutants.py puts into the source, one at a time."""

from typing import NamedTuple


class Mutation(NamedTuple):
    fault: str
    file: str
    # The text to replace. It must occur exactly once in the file.
    right: str
    wrong: str
