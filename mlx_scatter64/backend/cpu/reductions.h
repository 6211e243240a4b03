#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "mlx_scatter64/spec.h"

namespace mlx_scatter64::cpu {

// Every functor works on the bits as uint64, where overflow wraps.

struct Replace {
  uint64_t operator()(uint64_t, uint64_t update) const {
    return update;
  }
};

template <typename T>
struct Maximum {
  uint64_t operator()(uint64_t slot, uint64_t update) const {
    return std::max<T>(slot, update);
  }
};

template <typename T>
struct Minimum {
  uint64_t operator()(uint64_t slot, uint64_t update) const {
    return std::min<T>(slot, update);
  }
};

/** Calls `f` with the functor for `reduction` on `dtype`. */
template <typename F>
void with_functor(Reduction reduction, mx::Dtype dtype, F&& f) {
  bool is_signed = dtype == mx::int64;
  switch (reduction) {
    case Reduction::Set:
      return f(Replace{});
    case Reduction::Add:
      return f(std::plus<uint64_t>{});
    case Reduction::Subtract:
      return f(std::minus<uint64_t>{});
    case Reduction::Multiply:
      return f(std::multiplies<uint64_t>{});
    case Reduction::Maximum:
      return is_signed ? f(Maximum<int64_t>{}) : f(Maximum<uint64_t>{});
    case Reduction::Minimum:
      return is_signed ? f(Minimum<int64_t>{}) : f(Minimum<uint64_t>{});
    case Reduction::And:
      return f(std::bit_and<uint64_t>{});
    case Reduction::Or:
      return f(std::bit_or<uint64_t>{});
    case Reduction::Xor:
      return f(std::bit_xor<uint64_t>{});
  }
}

} // namespace mlx_scatter64::cpu
