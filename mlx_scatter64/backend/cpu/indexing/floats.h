// The CPU's own float arithmetic, as the Numbers that kernels/shared takes.

#pragma once

#include <cstring>
#include <functional>
#include <stdexcept>

#include "kernels/shared/complex.h"
#include "kernels/shared/soft_float.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/cpu/runtime/vectors.h"

namespace mlx_scatter64::cpu {

template <typename To, typename From>
To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

/** Gives the same bits as `Soft`, except in the sign and payload of a NaN. */
template <typename Float, typename Soft>
struct HardwareFloat : Soft {
  using Bits = typename Soft::Bits;
  using Element = std::conditional_t<sizeof(Float) == 2, uint16_t, Bits>;

  template <typename Op>
  static Bits compute(Bits a, Bits b) {
    using Wide = std::conditional_t<sizeof(Float) == 8, double, float>;
    Wide x = same_bits<Float>(static_cast<Element>(a));
    Wide y = same_bits<Float>(static_cast<Element>(b));
    return same_bits<Element>(static_cast<Float>(Op{}(x, y)));
  }

  static constexpr auto add = compute<std::plus<>>;
  static constexpr auto subtract = compute<std::minus<>>;
  static constexpr auto multiply = compute<std::multiplies<>>;
  static constexpr auto divide = compute<std::divides<>>;

  static Bits with_canonical_nans(Bits a) {
    return Soft::is_nan(a) ? Soft::nan() : a;
  }
};

struct HardwareComplex : Complex<HardwareFloat<float, Binary32>> {
  using Element = Bits;

  static Bits with_canonical_nans(Bits z) {
    auto plain = HardwareFloat<float, Binary32>::with_canonical_nans;
    return of(plain(re(z)), plain(im(z)));
  }
};

/** Calls `f` with the Number for a float `encoding`, and that as a Constant. */
template <typename F>
void with_number(Encoding encoding, F&& f) {
  using enum Encoding;
  switch (encoding) {
    case Float16:
      return f(HardwareFloat<mx::float16_t, Binary16>{}, Constant<Float16>{});
    case BFloat16:
      return f(
          HardwareFloat<mx::bfloat16_t, ::BFloat16>{}, Constant<BFloat16>{});
    case Float32:
      return f(HardwareFloat<float, Binary32>{}, Constant<Float32>{});
    case Float64:
      return f(HardwareFloat<double, Binary64>{}, Constant<Float64>{});
    case Complex64:
      return f(HardwareComplex{}, Constant<Complex64>{});
    case Unsigned:
    case Signed:
      throw std::logic_error("[Scatter64] Not an encoding of floats.");
  }
}

/** Calls `f` with `reduction` as a Constant. */
template <typename F>
void with_reduction(Reduction reduction, F&& f) {
  switch (reduction) {
#define SCATTER64_CASE(name, ...) \
  case Reduction::name:           \
    return f(Constant<Reduction::name>{});
    SCATTER64_REDUCTIONS(SCATTER64_CASE)
#undef SCATTER64_CASE
  }
}

[[noreturn]] inline void throw_wrong_dtype() {
  throw std::logic_error(
      "[Scatter64] The reduction does not support the dtype.");
}

} // namespace mlx_scatter64::cpu
