# Finds the Python that is building us, and the nanobind and MLX inside it.
find_package(
  Python 3.10
  COMPONENTS Interpreter Development.Module
  REQUIRED)

# The package's build names the nanobind that suits its MLX.
if(NOT nanobind_DIR)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_STRIP_TRAILING_WHITESPACE
    OUTPUT_VARIABLE nanobind_DIR COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(nanobind CONFIG REQUIRED)

# A cross build names the MLX of its target.
if(NOT MLX_ROOT)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m mlx --cmake-dir
    OUTPUT_STRIP_TRAILING_WHITESPACE
    OUTPUT_VARIABLE MLX_ROOT COMMAND_ERROR_IS_FATAL ANY)
endif()
# pip installs build requirements in a new folder each time, so a cached
# location would be stale.
unset(MLX_DIR CACHE)
