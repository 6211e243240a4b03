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
  mlx_scatter64/capacity.cpp
  mlx_scatter64/elementwise.cpp
  mlx_scatter64/float64.cpp
  mlx_scatter64/graph_memory.cpp
  mlx_scatter64/guard.cpp
  mlx_scatter64/inspection.cpp
  mlx_scatter64/keys.cpp
  mlx_scatter64/nonzero.cpp
  mlx_scatter64/ops.cpp
  mlx_scatter64/primitives.cpp
  mlx_scatter64/selection.cpp
  mlx_scatter64/validation.cpp
  mlx_scatter64/where.cpp
  mlx_scatter64/distributed/backend.cpp
  mlx_scatter64/distributed/collective.cpp
  mlx_scatter64/distributed/exchange.cpp
  mlx_scatter64/distributed/handshake.cpp
  mlx_scatter64/distributed/sequence.cpp
  mlx_scatter64/transforms/custom_derivatives.cpp
  mlx_scatter64/transforms/derivatives.cpp
  mlx_scatter64/transforms/product_derivative.cpp
  mlx_scatter64/transforms/scaled.cpp
  mlx_scatter64/transforms/vmap.cpp
  mlx_scatter64/backend/common/layout.cpp
  mlx_scatter64/backend/common/memory.cpp
  mlx_scatter64/backend/cpu/arg_extremum.cpp
  mlx_scatter64/backend/cpu/atomic.cpp
  mlx_scatter64/backend/cpu/cores.cpp
  mlx_scatter64/backend/cpu/counted_sum.cpp
  mlx_scatter64/backend/cpu/exp.cpp
  mlx_scatter64/backend/cpu/fixed_point_sum.cpp
  mlx_scatter64/backend/cpu/gather.cpp
  mlx_scatter64/backend/cpu/histogram.cpp
  mlx_scatter64/backend/cpu/integer_mean.cpp
  mlx_scatter64/backend/cpu/job.cpp
  mlx_scatter64/backend/cpu/keys.cpp
  mlx_scatter64/backend/cpu/limits.cpp
  mlx_scatter64/backend/cpu/nonzero.cpp
  mlx_scatter64/backend/cpu/ordered.cpp
  mlx_scatter64/backend/cpu/reducer.cpp
  mlx_scatter64/backend/cpu/resolve.cpp
  mlx_scatter64/backend/cpu/scatter.cpp
  mlx_scatter64/backend/cpu/softmax.cpp
  mlx_scatter64/backend/cpu/split.cpp
  mlx_scatter64/backend/cpu/sums.cpp
  mlx_scatter64/backend/cpu/suspects.cpp
  mlx_scatter64/backend/cpu/threads.cpp
  mlx_scatter64/backend/cpu/updates.cpp
  mlx_scatter64/backend/cpu/wide_sum.cpp
  # These call no Metal, so plans can be made and tested on any machine.
  mlx_scatter64/backend/metal/limits.cpp
  mlx_scatter64/backend/metal/shader_source.cpp
  mlx_scatter64/backend/metal/planner/addressing.cpp
  mlx_scatter64/backend/metal/planner/copy.cpp
  mlx_scatter64/backend/metal/planner/kernels.cpp
  mlx_scatter64/backend/metal/planner/keys.cpp
  mlx_scatter64/backend/metal/planner/ordered.cpp
  mlx_scatter64/backend/metal/planner/plan.cpp
  mlx_scatter64/backend/metal/planner/planner.cpp
  mlx_scatter64/backend/metal/planner/sort.cpp
  mlx_scatter64/backend/metal/planner/strategy.cpp
  mlx_scatter64/backend/metal/planner/sums.cpp
  mlx_scatter64/backend/metal/planner/tiling.cpp)
target_include_directories(mlx_scatter64 PUBLIC "${PROJECT_SOURCE_DIR}")
# A fused multiply-add would round complex products unlike the GPU does.
target_compile_options(mlx_scatter64 PRIVATE -Wall -ffp-contract=off)
# Otherwise GCC vectorises no float loop with a condition. It changes no value.
target_compile_options(mlx_scatter64 PRIVATE -fno-trapping-math)
# A reduction that some switch has no case for must stop the build.
target_compile_options(mlx_scatter64 PRIVATE -Werror=switch)
# MLX's wheels are release builds, and its classes change shape without this.
target_compile_definitions(mlx_scatter64 PUBLIC NDEBUG)
# Most files take longer to parse these than to compile their own code.
target_precompile_headers(mlx_scatter64 PRIVATE <mlx/ops.h> <mlx/primitives.h>
                          <mlx/utils.h>)
find_package(Threads REQUIRED)
target_link_libraries(mlx_scatter64 PUBLIC mlx Threads::Threads)

embed_kernels(mlx_scatter64)
if(MLX_BUILD_METAL)
  # Only this file needs the part of compat.h that includes Metal's headers.
  set_source_files_properties(
    mlx_scatter64/backend/metal/encoder.cpp PROPERTIES COMPILE_DEFINITIONS
                                                       SCATTER64_ENCODES_METAL)
  target_sources(
    mlx_scatter64
    PRIVATE mlx_scatter64/backend/metal/device.cpp
            mlx_scatter64/backend/metal/encoder.cpp
            mlx_scatter64/backend/metal/float64.cpp
            mlx_scatter64/backend/metal/indexing.cpp
            mlx_scatter64/backend/metal/keys.cpp
            mlx_scatter64/backend/metal/pipeline.cpp)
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
  python/src/bindings.cpp
  python/src/distributed.cpp
  python/src/inspection.cpp
  python/src/lists.cpp)
target_link_libraries(_ext PRIVATE mlx_scatter64)
