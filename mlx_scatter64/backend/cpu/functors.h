// Every functor works on an element's bits as an unsigned T, where overflow
// wraps. One that can reduce into a private copy has an identity() to start it
// with, and the functor to Merge it with.

#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

#include "mlx_scatter64/backend/cpu/floats.h"

namespace mlx_scatter64::cpu {

struct Replace {
  template <typename T>
  T operator()(T, T update) const {
    return update;
  }
};

template <typename Op, int neutral = 0, typename MergeOp = Op>
struct OnIntegers {
  using Merge = OnIntegers<MergeOp>;

  template <typename T>
  static T identity() {
    return neutral;
  }

  template <typename T>
  T operator()(T slot, T update) const {
    // A narrow T would be promoted to int, whose overflow is undefined.
    return Op{}(std::common_type_t<T, unsigned>{slot}, update);
  }
};

template <typename Number, Reduction reduction>
struct OnFloats {
  template <typename T>
  T operator()(T slot, T update) const {
    return Steps<Number>::applied(slot, update, reduction);
  }
};

template <Reduction reduction, Encoding encoding>
struct Extremum {
  using Merge = Extremum;

  // Of complex numbers that rank alike the first wins, so their order matters.
  template <typename T>
    requires(encoding != Encoding::Complex64)
  static T identity() {
    constexpr bool is_maximum = reduction == Reduction::Maximum;
    if constexpr (encoding == Encoding::Float64) {
      return same_bits<T>(is_maximum ? -HUGE_VAL : HUGE_VAL);
    } else {
      // The element of the lowest rank, from the top of a word or of a pair.
      auto top = word_of_rank(0, ranking_for(reduction, encoding));
      return (uint64_t{top} << 32 | (is_maximum ? 0 : ~0u)) >>
          (64 - 8 * sizeof(T));
    }
  }

  template <typename T>
  static auto key(T bits) {
    if constexpr (encoding == Encoding::Unsigned) {
      return bits;
    } else if constexpr (encoding == Encoding::Signed) {
      return static_cast<std::make_signed_t<T>>(bits);
    } else if constexpr (sizeof(T) == 8) {
      auto rank = rank_of_pair(bits, reduction, encoding);
      return reduction == Reduction::Maximum ? rank : ~rank;
    } else {
      auto word = uint32_t{bits} << (32 - 8 * sizeof(T));
      auto rank = rank_of(word, ranking_for(reduction, encoding));
      return reduction == Reduction::Maximum ? rank : ~rank;
    }
  }

  template <typename T>
  T operator()(T slot, T update) const {
    constexpr bool is_maximum = reduction == Reduction::Maximum;
    auto own = key(slot);
    auto other = key(update);
    if constexpr (
        encoding == Encoding::Unsigned || encoding == Encoding::Signed) {
      // Written so, it is never compiled to a branch.
      return is_maximum ? std::max(own, other) : std::min(own, other);
    } else {
      return (is_maximum ? other > own : other < own) ? update : slot;
    }
  }
};

/** Calls `f` with a zero of the unsigned type that is as wide as `dtype`. */
template <typename F>
void with_bits(mx::Dtype dtype, F&& f) {
  switch (dtype.size()) {
    case 1:
      return f(uint8_t{});
    case 2:
      return f(uint16_t{});
    case 4:
      return f(uint32_t{});
    default:
      return f(uint64_t{});
  }
}

template <typename F>
void with_integer_functor(Reduction reduction, bool is_signed, F&& f) {
  constexpr auto kMax = Reduction::Maximum;
  constexpr auto kMin = Reduction::Minimum;
  switch (reduction) {
    case Reduction::Set:
      return f(Replace{});
    case Reduction::Add:
      return f(OnIntegers<std::plus<>>{});
    case Reduction::Subtract:
      return f(OnIntegers<std::minus<>, 0, std::plus<>>{});
    case Reduction::Multiply:
      return f(OnIntegers<std::multiplies<>, 1>{});
    case kMax:
      return is_signed ? f(Extremum<kMax, Encoding::Signed>{})
                       : f(Extremum<kMax, Encoding::Unsigned>{});
    case kMin:
      return is_signed ? f(Extremum<kMin, Encoding::Signed>{})
                       : f(Extremum<kMin, Encoding::Unsigned>{});
    case Reduction::And:
      return f(OnIntegers<std::bit_and<>, -1>{});
    case Reduction::Or:
      return f(OnIntegers<std::bit_or<>>{});
    case Reduction::Xor:
      return f(OnIntegers<std::bit_xor<>>{});
    default:
      throw std::logic_error("[Scatter64] Not a reduction of integers.");
  }
}

template <typename Number, Encoding encoding, typename F>
void with_float_functor(Reduction reduction, F&& f) {
  typename Number::Element bits{};
  switch (reduction) {
    case Reduction::Set:
      return f(Replace{}, bits);
    case Reduction::Maximum:
      return f(Extremum<Reduction::Maximum, encoding>{}, bits);
    case Reduction::Minimum:
      return f(Extremum<Reduction::Minimum, encoding>{}, bits);
    default:
      return with_arithmetic(reduction, [&](auto constant) {
        f(OnFloats<Number, decltype(constant)::value>{}, bits);
      });
  }
}

/** Calls `f` with the functor for `reduction` on `dtype`, and a zero of T. */
template <typename F>
void with_functor(Reduction reduction, mx::Dtype dtype, F&& f) {
  auto encoding = encoding_of(dtype);
  if (is_float(encoding)) {
    return with_number(encoding, [&]<typename Number>(Number, auto constant) {
      with_float_functor<Number, decltype(constant)::value>(reduction, f);
    });
  }
  with_bits(dtype, [&](auto bits) {
    with_integer_functor(
        reduction, encoding == Encoding::Signed, [&](auto op) { f(op, bits); });
  });
}

} // namespace mlx_scatter64::cpu
