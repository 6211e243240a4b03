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

option(MLX_SCATTER64_BUILD_PYTHON_BINDINGS "Build the module _ext" OFF)
if(MLX_SCATTER64_BUILD_PYTHON_BINDINGS)
  include(cmake/python.cmake)
endif()
include(cmake/mlx.cmake)
include(cmake/embed_kernels.cmake)

file(
  GLOB_RECURSE sources CONFIGURE_DEPENDS
  RELATIVE "${PROJECT_SOURCE_DIR}"
  mlx_scatter64/*.cpp)
# The rest of backend/metal calls no Metal, so plans can be made on any machine.
if(MLX_BUILD_METAL)
  list(FILTER sources EXCLUDE REGEX "backend/no_metal/")
else()
  list(FILTER sources EXCLUDE REGEX "backend/metal/(device|encoder|primitives)")
endif()
add_library(mlx_scatter64 STATIC ${sources})
target_include_directories(mlx_scatter64 PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_features(mlx_scatter64 PUBLIC cxx_std_20)
# A fused multiply-add would round complex products unlike the GPU does.
target_compile_options(mlx_scatter64 PRIVATE -Wall -ffp-contract=off)
# Otherwise GCC vectorises no float loop with a condition. It changes no value.
target_compile_options(mlx_scatter64 PRIVATE -fno-trapping-math)
# No vector is passed between functions that are built for different processors.
target_compile_options(mlx_scatter64 PRIVATE -Wno-psabi)
# A reduction that some switch has no case for must stop the build.
target_compile_options(mlx_scatter64 PRIVATE -Werror=switch)
# MLX's wheels are release builds, and its classes change shape without this.
get_target_property(mlx_is_prebuilt mlx IMPORTED)
if(mlx_is_prebuilt)
  target_compile_definitions(mlx_scatter64 PUBLIC NDEBUG)
endif()
# Most files take longer to parse these than to compile their own code.
target_precompile_headers(mlx_scatter64 PRIVATE <mlx/ops.h> <mlx/primitives.h>
                          <mlx/utils.h>)
find_package(Threads REQUIRED)
target_link_libraries(mlx_scatter64 PUBLIC mlx Threads::Threads)

embed_kernels(mlx_scatter64)
# Only this file needs the part of compat.h that includes Metal's headers.
set_source_files_properties(
  mlx_scatter64/backend/metal/encoder.cpp PROPERTIES COMPILE_DEFINITIONS
                                                     SCATTER64_ENCODES_METAL)

if(PROJECT_IS_TOP_LEVEL)
  add_executable(totals EXCLUDE_FROM_ALL examples/cpp/totals.cpp)
  target_link_libraries(totals PRIVATE mlx_scatter64)
  set_target_properties(totals PROPERTIES BUILD_WITH_INSTALL_RPATH OFF)
endif()

if(MLX_SCATTER64_BUILD_PYTHON_BINDINGS)
  file(
    GLOB bindings CONFIGURE_DEPENDS
    RELATIVE "${PROJECT_SOURCE_DIR}"
    python/src/*.cpp)
  nanobind_add_module(_ext NB_STATIC FREE_THREADED NOMINSIZE NB_DOMAIN mlx
                      ${bindings})
  target_link_libraries(_ext PRIVATE mlx_scatter64)
endif()
