cmake_minimum_required(VERSION 3.25)

# The oldest macOS that MLX supports. CMake's default is the building Mac's own,
# and such a wheel would not load on an older one.
if(NOT DEFINED ENV{MACOSX_DEPLOYMENT_TARGET})
  set(CMAKE_OSX_DEPLOYMENT_TARGET
      "14.0"
      CACHE STRING "The oldest macOS to run on")
endif()

project(mlx_scatter64 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/dependencies.cmake)
include(cmake/embed_kernels.cmake)

add_library(
  mlx_scatter64 STATIC
  mlx_scatter64/transforms/vmap.cpp
  mlx_scatter64/validation.cpp
  mlx_scatter64/transforms/derivatives.cpp
  mlx_scatter64/float64.cpp
  mlx_scatter64/inspection.cpp
  mlx_scatter64/ops.cpp
  mlx_scatter64/primitives.cpp
  mlx_scatter64/transforms/scaled.cpp
  mlx_scatter64/selection.cpp
  mlx_scatter64/backend/common/layout.cpp
  mlx_scatter64/backend/common/memory.cpp
  mlx_scatter64/backend/cpu/atomic.cpp
  mlx_scatter64/backend/cpu/gather.cpp
  mlx_scatter64/backend/cpu/job.cpp
  mlx_scatter64/backend/cpu/ordered.cpp
  mlx_scatter64/backend/cpu/reducer.cpp
  mlx_scatter64/backend/cpu/scatter.cpp
  mlx_scatter64/backend/cpu/split.cpp
  mlx_scatter64/backend/cpu/threads.cpp
  # The planner calls no Metal, so plans can be printed on any machine.
  mlx_scatter64/backend/metal/planner/kernels.cpp
  mlx_scatter64/backend/metal/planner/ordered.cpp
  mlx_scatter64/backend/metal/planner/plan.cpp
  mlx_scatter64/backend/metal/planner/planner.cpp
  mlx_scatter64/backend/metal/planner/addressing.cpp
  mlx_scatter64/backend/metal/planner/strategy.cpp
  mlx_scatter64/backend/metal/planner/tiling.cpp)
target_include_directories(mlx_scatter64 PUBLIC "${PROJECT_SOURCE_DIR}")
# A fused multiply-add would round complex products unlike the GPU does.
target_compile_options(mlx_scatter64 PRIVATE -Wall -ffp-contract=off)
# MLX's wheels are release builds, and its classes change shape without this.
target_compile_definitions(mlx_scatter64 PUBLIC NDEBUG)
find_package(Threads REQUIRED)
target_link_libraries(mlx_scatter64 PUBLIC mlx Threads::Threads)

embed_kernels(mlx_scatter64 public_header core/pair_atomics.metal)
if(MLX_BUILD_METAL)
  embed_kernels(
    mlx_scatter64
    shader_source
    shared/params.h
    shared/ranking.h
    shared/soft_float.h
    shared/fixed_order.h
    core/elements.metal
    core/site.metal
    core/lanes.metal
    launch/walk.metal
    launch/flat.metal
    core/pair_atomics.metal
    core/monoids.metal
    algorithms/hash_table.metal
    launch/direct.metal
    launch/copy.metal
    launch/private_table.metal
    launch/sample.metal
    launch/runs.metal
    launch/reduce.metal
    launch/rows.metal
    engines/pair.metal
    engines/product.metal
    core/float_product.metal
    engines/word.metal
    engines/ticket.metal
    engines/unique.metal
    algorithms/sort.metal
    engines/ordered.metal
    engines/prefix.metal
    engines/widen.metal)
  target_sources(mlx_scatter64 PRIVATE mlx_scatter64/backend/metal/encoder.cpp)
else()
  target_sources(mlx_scatter64
                 PRIVATE mlx_scatter64/backend/no_metal/primitives.cpp)
endif()

nanobind_add_module(
  _ext
  NB_STATIC
  FREE_THREADED
  NOMINSIZE
  NB_DOMAIN
  mlx
  python/src/bindings.cpp)
target_link_libraries(_ext PRIVATE mlx_scatter64)
