"""The entry point of `python -m mlx_scatter64`."""

import sys

from ._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
