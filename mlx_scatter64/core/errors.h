// How a call is rejected. Each message begins with the name that the user
// called, in brackets, as MLX's do.

#pragma once

#include <sstream>
#include <stdexcept>
#include <string_view>

#include "mlx/utils.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/** Python raises this as TypeError, and std::out_of_range as IndexError. */
struct DtypeError : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

template <typename... Parts>
std::string text_of(const Parts&... parts) {
  using mx::operator<<;
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename Error = std::invalid_argument, typename... Parts>
[[noreturn]] void fail(std::string_view op, const Parts&... parts) {
  throw Error(text_of("[", op, "] ", parts...));
}

} // namespace mlx_scatter64
