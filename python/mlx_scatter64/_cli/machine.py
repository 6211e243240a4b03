"""Describes the machine and the installed versions, to head a command's report."""

import importlib.metadata
import platform

import mlx.core as mx

from .. import _ext
from .._core.abi import MLX_VERSION


def describe_machine() -> dict[str, str]:
    device = mx.default_device()
    info = mx.device_info(device)
    macos = platform.mac_ver()[0]
    return {
        "mlx-scatter64": importlib.metadata.version("mlx-scatter64"),
        "MLX": MLX_VERSION,
        "Python": platform.python_version(),
        "OS": f"macOS {macos}" if macos else platform.platform(),
        "Device": str(device),
        "Chip": f"{info.get('device_name', 'unknown')} "
        f"({info.get('architecture', platform.machine())})",
        "CPU threads": str(_ext.thread_limit()),
    }


def print_machine() -> None:
    for name, value in describe_machine().items():
        print(f"{name + ':':15}{value}")
    print()
