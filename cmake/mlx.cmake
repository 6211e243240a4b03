# Finds MLX, unless the project that includes us builds its own.
if(NOT TARGET mlx)
  find_package(MLX CONFIG REQUIRED)
  if(APPLE)
    # MLX's wheel names these by their paths inside /Applications/Xcode.app,
    # which a Mac with only the command line tools does not have.
    set_target_properties(
      mlx PROPERTIES INTERFACE_LINK_LIBRARIES
                     "-framework Metal;-framework Foundation")
  endif()
endif()
