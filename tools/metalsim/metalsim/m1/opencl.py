"""Usage: opencl.py FILE.spv. Has Mesa's OpenCL driver build the kernel `entry`.

Mesa prints the machine code as it does so. This runs as a script of its own, because
Mesa needs the C library that was unpacked with it.
"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

ALL_DEVICE_TYPES = c_uint64(0xFFFFFFFF)
PROGRAM_BUILD_LOG = 0x1183


def main() -> None:
    cl = ctypes.CDLL("libOpenCL.so.1")
    cl.clCreateContext.restype = cl.clCreateProgramWithIL.restype = c_void_p
    platform, device = c_void_p(), c_void_p()
    if cl.clGetPlatformIDs(1, byref(platform), None) or cl.clGetDeviceIDs(
        platform, ALL_DEVICE_TYPES, 1, byref(device), None
    ):
        sys.exit("Mesa offers no M1 device. Delete build/m1, and run `make m1-setup`.")
    context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
    spirv = Path(sys.argv[1]).read_bytes()
    program = c_void_p(
        cl.clCreateProgramWithIL(context, spirv, c_size_t(len(spirv)), None)
    )
    if cl.clBuildProgram(program, 1, byref(device), b"", None, None):
        log = ctypes.create_string_buffer(1 << 16)
        size = c_size_t(len(log))
        cl.clGetProgramBuildInfo(program, device, PROGRAM_BUILD_LOG, size, log, None)
        sys.exit(f"Mesa cannot build it: {log.value.decode()}")


if __name__ == "__main__":
    main()
