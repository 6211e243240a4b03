"""For tests whose own calls to MLX work only on its later releases."""

import mlx.core as mx
import pytest

from mlx_scatter64._core.releases import numbers

MLX = numbers(mx.__version__)


def needs_mlx(version, ability):
    reason = f"needs MLX {version}, which {ability}"
    return pytest.mark.skipif(numbers(version) > MLX, reason=reason)
