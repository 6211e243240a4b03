"""A wrong command line gets the usage, and exit status 2."""

import pytest

from programs import python

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("arguments", [[], ["chekc"], ["check", "now"]])
def test_a_wrong_command_gets_the_usage(arguments):
    done = python("-m", "mlx_scatter64", *arguments)
    assert done.returncode == 2
    assert "usage: python -m mlx_scatter64" in done.stderr


@pytest.mark.parametrize("count", ["0", "-5", "1e6", str(2**40)])
def test_a_bad_count_gets_the_range(count):
    done = python("-m", "mlx_scatter64", "bench", f"--updates={count}")
    assert done.returncode == 2
    assert f"cannot use '{count}': pass a number from 16384 to" in done.stderr
