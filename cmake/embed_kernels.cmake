# Joins the shader files, in the order given, into a C++ source that defines
# shader_source(). Metal compiles from a string and cannot follow our includes.
function(embed_kernels output)
  set(text "")
  foreach(file IN LISTS ARGN)
    set(path "${PROJECT_SOURCE_DIR}/kernels/${file}")
    file(READ "${path}" content)
    string(REGEX REPLACE "#pragma once|#include \"[^\"]*\"" "" content
                         "${content}")
    string(APPEND text "#line 1 \"${file}\"\n${content}")
    set_property(
      DIRECTORY
      APPEND
      PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  endforeach()
  file(
    CONFIGURE
    OUTPUT
    "${output}"
    CONTENT
    [[namespace mlx_scatter64::metal {
const char* shader_source() {
  return R"shader(@text@)shader";
}
}
]]
    @ONLY)
endfunction()
