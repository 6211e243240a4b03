"""What an array has yet to compute."""

import io
import re

import mlx.core as mx


def pending_nodes(array):
    """The names of the unevaluated nodes. Count or compare them, but pin none."""
    dot = io.StringIO()
    mx.export_to_dot(dot, array)
    return sorted(re.findall(r'label ="([^"]+)"', dot.getvalue()))
