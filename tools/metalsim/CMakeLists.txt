# Builds the simulator, and then the extension with its Metal backend, linked
# against the simulator.
cmake_minimum_required(VERSION 3.25)

project(metalsim LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

include(../../cmake/python.cmake)
include(../../cmake/mlx.cmake)

add_library(
  metalsim SHARED
  src/m1/arithmetic.cpp
  src/m1/control.cpp
  src/m1/executor.cpp
  src/m1/memory.cpp
  src/m1/program.cpp
  src/m1/simd_group.cpp
  src/access.cpp
  src/api.cpp
  src/custom_kernel.cpp
  src/encoder.cpp
  src/executor.cpp
  src/launch.cpp
  src/memory.cpp
  src/metal_device.cpp
  src/mlx_ops.cpp
  src/synchronization.cpp
  src/virtual_gpu.cpp)
target_include_directories(metalsim PUBLIC host .)
target_compile_options(metalsim PRIVATE -Wall -fno-semantic-interposition)
# As one file it compiles sooner, and the hooks' checks are inlined.
set_target_properties(metalsim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE
                                                         0)
target_link_libraries(metalsim PUBLIC mlx ${CMAKE_DL_LIBS})

nanobind_add_module(_host NB_STATIC FREE_THREADED NB_DOMAIN mlx src/host.cpp
                    src/host_graphs.cpp src/host_groups.cpp)
target_link_libraries(_host PRIVATE metalsim)

set(PRODUCT
    "${PROJECT_SOURCE_DIR}/../.."
    CACHE PATH "The root of the extension's source")
set(MLX_BUILD_METAL ON)
set(MLX_SCATTER64_BUILD_PYTHON_BINDINGS ON)
add_subdirectory("${PRODUCT}" product)
target_link_libraries(mlx_scatter64 PUBLIC metalsim)
# This build is not for speed, and the CPU's loops take minutes to vectorise.
target_compile_options(mlx_scatter64 PRIVATE -O1)

# Only the files that call Metal differ from those of the build in setup.py. So
# if that is up to date, its objects save compiling the rest again.
set(REUSE_OBJECTS
    ""
    CACHE STRING "The folder of a build for the CPU alone")
if(REUSE_OBJECTS)
  foreach(target mlx_scatter64 _ext)
    get_target_property(sources ${target} SOURCES)
    set(inputs "")
    foreach(source IN LISTS sources)
      set(object "${REUSE_OBJECTS}/CMakeFiles/${target}.dir/${source}.o")
      if(EXISTS "${object}")
        set(source "${object}")
      endif()
      list(APPEND inputs "${source}")
    endforeach()
    set_target_properties(${target} PROPERTIES SOURCES "${inputs}"
                                               LINKER_LANGUAGE CXX)
  endforeach()
  file(GLOB_RECURSE objects
       "${REUSE_OBJECTS}/CMakeFiles/nanobind-static.dir/*.o")
  if(objects AND TARGET nanobind-static)
    set_target_properties(nanobind-static PROPERTIES SOURCES "${objects}"
                                                     LINKER_LANGUAGE CXX)
  endif()
endif()

# Shaders are compiled at run time, so check now that they will compile.
file(GLOB_RECURSE shaders CONFIGURE_DEPENDS "${PRODUCT}/kernels/*.h"
     "${PRODUCT}/kernels/*.metal")
add_executable(
  list_kernels src/list_kernels.cpp
               "${PRODUCT}/mlx_scatter64/backend/metal/planner/kernels.cpp")
target_include_directories(list_kernels PRIVATE "${PRODUCT}")
target_compile_options(list_kernels PRIVATE -O0)
target_link_libraries(list_kernels PRIVATE mlx)
set(kernel_names "${PROJECT_BINARY_DIR}/kernels.txt")
set(shaders_checked "${PROJECT_BINARY_DIR}/shaders.checked")
add_custom_command(
  OUTPUT "${shaders_checked}"
  COMMAND list_kernels > "${kernel_names}"
  COMMAND "${Python_EXECUTABLE}" -m metalsim.compiler.check "${PRODUCT}"
          "${kernel_names}" ${shaders}
  COMMAND "${CMAKE_COMMAND}" -E touch "${shaders_checked}"
  DEPENDS list_kernels ${shaders}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Checking the shaders"
  VERBATIM)
add_custom_target(check_shaders ALL DEPENDS "${shaders_checked}")

option(SANITIZE "Build the extension with AddressSanitizer and UBSan" OFF)
if(SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(mlx_scatter64 PUBLIC ${sanitizers} -g1)
  target_compile_definitions(mlx_scatter64 PUBLIC _GLIBCXX_ASSERTIONS)
  target_link_options(mlx_scatter64 PUBLIC ${sanitizers})
endif()
