// The text of the files in kernels/, which the build embeds in the library.

#pragma once

#include <string>
#include <string_view>

namespace mlx_scatter64::metal {

/** `path` is from the root of the repository, as in an #include. */
std::string_view shader_file(std::string_view path);

/**
 * That file and all that it includes, each once. Metal compiles from a
 * string, and so cannot follow our includes itself.
 */
std::string shader_source(const std::string& path);

} // namespace mlx_scatter64::metal
