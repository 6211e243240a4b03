"""The cache key of a compiled shader."""

import hashlib
from pathlib import Path

from .clang import SHADER


def digest(source: bytes, *more_folders: Path) -> str:
    """Hashes `source` together with the compiler's own files."""
    hashed = hashlib.sha256(source)
    for folder in (Path(__file__).parent, SHADER, *more_folders):
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                hashed.update(path.read_bytes())
    return hashed.hexdigest()[:32]
