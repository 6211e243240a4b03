// A functor combines a slot with an update, for one reduction and one dtype. It
// works on their bits as an unsigned T, so integer overflow wraps.

#pragma once

#include <algorithm>

#include "kernels/shared/ordered_key.h"
#include "mlx_scatter64/backend/cpu/indexing/floats.h"

namespace mlx_scatter64::cpu {

struct Replace {
  template <typename T>
  T operator()(T, T update) const {
    return update;
  }
};

template <Reduction reduction>
struct OnIntegers {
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

// This one takes numbers and not bits, so that loops.h can convert a vector of
// them at a time.
template <Reduction reduction>
struct OnFloat16 {
  template <typename T, typename U>
  T operator()(T slot, U update) const {
    OnFloats<HardwareFloat<float, Binary32>, reduction> op;
    return T(
        same_bits<float>(
            op(same_bits<uint32_t>(float(slot)),
               same_bits<uint32_t>(float(update)))));
  }
};

template <Reduction reduction, Encoding encoding>
struct Extremum {
  // Orders elements from least to greatest, with any NaN at the winning end.
  template <typename T>
  static auto key(T bits) {
    if constexpr (encoding == Encoding::Unsigned) {
      return bits;
    } else if constexpr (encoding == Encoding::Signed) {
      return static_cast<std::make_signed_t<T>>(bits);
    } else if constexpr (sizeof(T) == 8) {
      auto ordered = ordered_key_of_pair(bits, reduction, encoding);
      return keeps_greatest(reduction) ? ordered : ~ordered;
    } else {
      auto word = uint32_t{bits} << (32 - 8 * sizeof(T));
      auto ordered = ordered_key(word, ordering_for(reduction, encoding));
      return keeps_greatest(reduction) ? ordered : ~ordered;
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
        } else if constexpr (!rounds(reduction, encoding)) {
          throw_wrong_dtype();
        } else if constexpr (encoding == Encoding::Float16) {
          f(OnFloat16<reduction>{}, mx::float16_t{});
        } else {
          f(OnFloats<Number, reduction>{}, bits);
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
