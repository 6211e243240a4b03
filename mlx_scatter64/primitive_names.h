// MLX does not export the types of its primitives, so they are known by name.

#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "mlx/primitives.h"
#include "mlx_scatter64/call.h"

namespace mlx_scatter64 {

/** It compares only the first word, as in "View uint64". */
inline bool is_named(
    const mx::array& a,
    std::initializer_list<std::string_view> names) {
  std::string_view name = a.primitive().name();
  return std::ranges::count(names, name.substr(0, name.find(' '))) > 0;
}

} // namespace mlx_scatter64
