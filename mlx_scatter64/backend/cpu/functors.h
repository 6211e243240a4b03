// A functor combines a slot with an update, for one reduction and one dtype. It
// works on their bits as an unsigned T, so integer overflow wraps.
//
// If the order of updates does not matter, threads can reduce into private
// copies. Such a functor has an identity() to fill a copy with, and a Merge
// functor.

#pragma once

#include <algorithm>

#include "kernels/shared/ranking.h"
#include "mlx_scatter64/backend/cpu/floats.h"

namespace mlx_scatter64::cpu {

struct Replace {
  template <typename T>
  T operator()(T, T update) const {
    return update;
  }
};

template <Reduction reduction>
struct OnIntegers {
  using Merge = OnIntegers<traits_of(reduction).merge>;

  template <typename T>
    requires(!depends_on_order(reduction, Encoding::Unsigned))
  static constexpr T identity() {
    return identity_bits(reduction, Encoding::Unsigned, sizeof(T));
  }

  template <typename T>
  T operator()(T slot, T update) const {
    // A narrow T would be promoted to int, whose overflow is undefined.
    return combine_integers<std::common_type_t<T, unsigned>>(
        slot, update, reduction);
  }
};

template <typename Number, Reduction reduction>
struct OnFloats {
  template <typename T>
  T operator()(T slot, T update) const {
    return combine_floats<Number>(slot, update, reduction);
  }
};

template <Reduction reduction, Encoding encoding>
struct Extremum {
  using Merge = Extremum;

  template <typename T>
    requires(!depends_on_order(reduction, encoding))
  static constexpr T identity() {
    return identity_bits(reduction, encoding, sizeof(T));
  }

  // Orders elements from least to greatest, with any NaN at the winning end.
  template <typename T>
  static auto key(T bits) {
    if constexpr (encoding == Encoding::Unsigned) {
      return bits;
    } else if constexpr (encoding == Encoding::Signed) {
      return static_cast<std::make_signed_t<T>>(bits);
    } else if constexpr (sizeof(T) == 8) {
      auto rank = rank_of_pair(bits, reduction, encoding);
      return keeps_greatest(reduction) ? rank : ~rank;
    } else {
      auto word = uint32_t{bits} << (32 - 8 * sizeof(T));
      auto rank = rank_of(word, ranking_for(reduction, encoding));
      return keeps_greatest(reduction) ? rank : ~rank;
    }
  }

  template <typename T>
  T operator()(T slot, T update) const {
    constexpr bool is_maximum = keeps_greatest(reduction);
    auto own = key(slot);
    auto other = key(update);
    if constexpr (
        encoding == Encoding::Unsigned || encoding == Encoding::Signed) {
      // Unlike a conditional, this never compiles to a branch.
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
void with_integer_functor(Reduction wanted, bool is_signed, F&& f) {
  with_reduction(
      wanted,
      [&]<Reduction reduction>(std::integral_constant<Reduction, reduction>) {
        constexpr auto traits = traits_of(reduction);
        if constexpr (reduction == Reduction::Set) {
          f(Replace{});
        } else if constexpr (traits.engine == Engine::Extremum) {
          is_signed ? f(Extremum<reduction, Encoding::Signed>{})
                    : f(Extremum<reduction, Encoding::Unsigned>{});
        } else if constexpr (traits.dtypes != kFloats) {
          f(OnIntegers<reduction>{});
        } else {
          throw_wrong_dtype();
        }
      });
}

template <typename Number, Encoding encoding, typename F>
void with_float_functor(Reduction wanted, F&& f) {
  typename Number::Element bits{};
  with_reduction(
      wanted,
      [&]<Reduction reduction>(std::integral_constant<Reduction, reduction>) {
        if constexpr (reduction == Reduction::Set) {
          f(Replace{}, bits);
        } else if constexpr (traits_of(reduction).engine == Engine::Extremum) {
          f(Extremum<reduction, encoding>{}, bits);
        } else if constexpr (rounds(reduction, encoding)) {
          f(OnFloats<Number, reduction>{}, bits);
        } else {
          throw_wrong_dtype();
        }
      });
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
