# Writes the path and the text of every file in kernels/ to embedded_kernels.inc,
# for backend/metal/shader_source.cpp. So users need no Metal toolchain.
function(embed_kernels target)
  file(
    GLOB_RECURSE files CONFIGURE_DEPENDS
    RELATIVE "${PROJECT_SOURCE_DIR}"
    "${PROJECT_SOURCE_DIR}/kernels/*.h" "${PROJECT_SOURCE_DIR}/kernels/*.metal")
  set(rows "")
  foreach(file IN LISTS files)
    set(path "${PROJECT_SOURCE_DIR}/${file}")
    file(READ "${path}" text)
    string(APPEND rows "{\"${file}\", R\"shader(${text})shader\"},\n")
    set_property(
      DIRECTORY
      APPEND
      PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  endforeach()
  set(folder "${PROJECT_BINARY_DIR}/generated")
  file(CONFIGURE OUTPUT "${folder}/embedded_kernels.inc" CONTENT "@rows@" @ONLY)
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
