"""What an array has yet to compute."""

import io
import re

import mlx.core as mx


def pending_nodes(array):
    dot = io.StringIO()
    mx.export_to_dot(dot, array)
    return sorted(re.findall(r'label ="([^"]+)"', dot.getvalue()))
