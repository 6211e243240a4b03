# Builds for arm64 macOS on Linux, with the clang and linker inside ziglang,
# which the python on PATH must have.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/clang.py")
set(CMAKE_CXX_CREATE_STATIC_LIBRARY
    "python -m ziglang ar qcs --format=darwin <TARGET> <OBJECTS>")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
# CMake insists on one, and nothing here runs it.
set(CMAKE_INSTALL_NAME_TOOL
    false
    CACHE FILEPATH "")
