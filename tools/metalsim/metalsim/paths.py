"""Where the simulator's sources are, and where it is built."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
REPOSITORY = SOURCE.parents[1]
BUILD = Path(os.environ.get("METALSIM_BUILD", REPOSITORY / "build/metalsim")).resolve()
