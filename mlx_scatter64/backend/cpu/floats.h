// The Numbers of kernels/shared/fixed_order.h, with the CPU's own arithmetic.

#pragma once

#include <cstring>
#include <functional>
#include <stdexcept>

#include "kernels/shared/fixed_order.h"
#include "mlx_scatter64/backend/common/encoding.h"

namespace mlx_scatter64::cpu {

template <typename To, typename From>
To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

/** Gives the same bits as `Soft`, but for the sign and payload of a NaN. */
template <typename Float, typename Soft>
struct HardFloat : Soft {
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

  static Bits with_plain_nans(Bits a) {
    return Soft::is_nan(a) ? Soft::nan() : a;
  }
};

struct HardComplex : Complex<HardFloat<float, Binary32>> {
  using Element = Bits;

  static Bits with_plain_nans(Bits z) {
    auto plain = HardFloat<float, Binary32>::with_plain_nans;
    return of(plain(re(z)), plain(im(z)));
  }
};

template <auto value>
using Constant = std::integral_constant<decltype(value), value>;

/** Calls `f` with the Number for a float `encoding`, and that as a Constant. */
template <typename F>
void with_number(Encoding encoding, F&& f) {
  using enum Encoding;
  switch (encoding) {
    case Float16:
      return f(HardFloat<mx::float16_t, Binary16>{}, Constant<Float16>{});
    case BFloat16:
      return f(HardFloat<mx::bfloat16_t, Brain16>{}, Constant<BFloat16>{});
    case Float32:
      return f(HardFloat<float, Binary32>{}, Constant<Float32>{});
    case Float64:
      return f(HardFloat<double, Binary64>{}, Constant<Float64>{});
    default:
      return f(HardComplex{}, Constant<Complex64>{});
  }
}

/** Calls `f` with a `reduction` that rounds, as a Constant. */
template <typename F>
void with_arithmetic(Reduction reduction, F&& f) {
  switch (reduction) {
    case Reduction::Add:
      return f(Constant<Reduction::Add>{});
    case Reduction::Subtract:
      return f(Constant<Reduction::Subtract>{});
    case Reduction::Multiply:
      return f(Constant<Reduction::Multiply>{});
    case Reduction::Divide:
      return f(Constant<Reduction::Divide>{});
    default:
      throw std::logic_error("[Scatter64] Not a reduction of floats.");
  }
}

} // namespace mlx_scatter64::cpu
