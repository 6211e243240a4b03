# Builds the simulator, and the extension as a Mac would build it, on top.
cmake_minimum_required(VERSION 3.25)

project(metalsim LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

include(../../cmake/dependencies.cmake)

add_library(metalsim SHARED src/api.cpp src/executor.cpp src/metal_device.cpp
                            src/virtual_gpu.cpp)
target_include_directories(metalsim PUBLIC host)
# Fibers longjmp between stacks, which the fortified longjmp forbids.
target_compile_options(metalsim PRIVATE -Wall -U_FORTIFY_SOURCE)
target_link_libraries(metalsim PUBLIC mlx ${CMAKE_DL_LIBS})

set(MLX_BUILD_METAL ON)
add_subdirectory(../.. product)
target_link_libraries(mlx_scatter64 PUBLIC metalsim)
