"""Names what has been compiled, so that it is not compiled again."""

import hashlib
from pathlib import Path

from .clang import SHADER


def digest(source: bytes, *more_folders: Path) -> str:
    """Of `source` and of the files of the compiler."""
    hashed = hashlib.sha256(source)
    for folder in (Path(__file__).parent, SHADER, *more_folders):
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                hashed.update(path.read_bytes())
    return hashed.hexdigest()[:32]
