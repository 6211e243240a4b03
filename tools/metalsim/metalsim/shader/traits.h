// The type traits and containers of the simulator's <metal_stdlib>.

#pragma once

#define METAL_FUNC inline

namespace metal {

template <bool Condition, typename T = void>
struct enable_if {};

template <typename T>
struct enable_if<true, T> {
  typedef T type;
};

template <bool Condition, typename T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <typename A, typename B>
constexpr bool is_same_v = __is_same(A, B);

template <typename A, typename B>
struct is_same {
  static constexpr bool value = is_same_v<A, B>;
};

template <typename... Traits>
struct _disjunction {
  static constexpr bool value = (Traits::value || ...);
};

template <typename From, typename To>
constexpr bool is_convertible_v = __is_convertible(From, To);

template <typename T>
constexpr bool is_integral_v = __is_integral(T);

template <typename T>
constexpr bool is_unsigned_v = __is_unsigned(T);

template <typename T>
constexpr bool is_floating_point_v = __is_floating_point(T);

template <typename T>
struct numeric_limits {
  static constexpr T max() {
    if constexpr (is_integral_v<T>) {
      return T(~ulong(0) >> (64 - 8 * sizeof(T) + !is_unsigned_v<T>));
    } else if constexpr (is_same_v<T, float>) {
      return __FLT_MAX__;
    } else {
      return T(is_same_v<T, half> ? 0x1.ffcp15f : 0x1.fep127f);
    }
  }

  static constexpr T min() {
    static_assert(is_integral_v<T>, "simulated for integers alone");
    return T(~max());
  }

  static constexpr T infinity() {
    return T(__builtin_inff());
  }

  static constexpr T quiet_NaN() {
    return T(__builtin_nanf(""));
  }
};

template <typename T, int N>
using vec = T __attribute__((ext_vector_type(N)));

template <typename T, size_t N>
struct array {
  T metalsim_items[N];

  T& operator[](size_t i) {
    return metalsim_items[i];
  }

  const T& operator[](size_t i) const {
    return metalsim_items[i];
  }
};

} // namespace metal
