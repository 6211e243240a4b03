#include "mlx_scatter64/backend/metal/shader_source.h"

#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace mlx_scatter64::metal {

namespace {

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
// Written by cmake/embed_kernels.cmake.
#include "embedded_kernels.inc"
};

// Appends the file after those that it includes. Its own lines keep their
// numbers, for the compiler's messages.
void append(
    const std::string& path,
    std::set<std::string>& seen,
    std::string& source) {
  if (!seen.insert(path).second) {
    return;
  }
  constexpr std::string_view kInclude = "#include \"";
  std::string text = "#line 1 \"" + path + "\"\n";
  std::istringstream lines{std::string(shader_file(path))};
  for (std::string line; std::getline(lines, line); text += '\n') {
    if (line.starts_with(kInclude)) {
      auto length = line.rfind('"') - kInclude.size();
      append(line.substr(kInclude.size(), length), seen, source);
    } else if (line != "#pragma once") {
      text += line;
    }
  }
  source += text;
}

} // namespace

std::string_view shader_file(std::string_view path) {
  for (auto [name, text] : kFiles) {
    if (name == path) {
      return text;
    }
  }
  throw std::logic_error("[Scatter64] No shader is named " + std::string(path));
}

std::string shader_source(const std::string& path) {
  std::set<std::string> seen;
  std::string source;
  append(path, seen, source);
  return source;
}

} // namespace mlx_scatter64::metal
