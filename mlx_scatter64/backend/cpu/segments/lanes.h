// Vectors of a few adjacent columns, for loops that keep totals in registers.
// One lane is a plain number.

#pragma once

#include <bit>

#include "mlx_scatter64/backend/cpu/indexing/floats.h"

namespace mlx_scatter64::cpu {

template <typename T, int64_t size>
struct LanesOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * size)));
};

template <typename T>
struct LanesOf<T, 1> {
  using Type = T;
};

template <typename T, int64_t size>
using Lanes = typename LanesOf<T, size>::Type;

template <typename T>
constexpr bool kIsHalf =
    std::is_same_v<T, mx::float16_t> || std::is_same_v<T, mx::bfloat16_t>;

/** What arithmetic on T is done in. */
template <typename T>
using Single = std::conditional_t<kIsHalf<T>, float, T>;

template <typename To, int64_t size>
SCATTER64_INLINE Lanes<To, size> converted(auto lanes) {
  if constexpr (size == 1) {
    return To(lanes);
  } else {
    return __builtin_convertvector(lanes, Lanes<To, size>);
  }
}

template <int64_t size, typename T>
SCATTER64_INLINE Lanes<Single<T>, size> load_lanes(const T* from) {
  Lanes<Single<T>, size> lanes;
  if constexpr (!kIsHalf<T>) {
    std::memcpy(&lanes, from, sizeof(lanes));
  } else if constexpr (size == 1) {
    lanes = float(*from);
  } else if constexpr (kNeedsF16C<T>) {
    std::memcpy(&lanes, Widened<T, size>(from).values, sizeof(lanes));
  } else if constexpr (std::is_same_v<T, mx::bfloat16_t>) {
    Lanes<uint16_t, size> bits;
    std::memcpy(&bits, from, sizeof(bits));
    lanes = std::bit_cast<decltype(lanes)>(converted<uint32_t, size>(bits) << 16);
  } else {
    for (int64_t i = 0; i < size; ++i) {
      lanes[i] = float(from[i]);
    }
  }
  return lanes;
}

/** Sets out[i] to value(i), a float that is rounded if T is a half. */
template <int64_t size, typename T>
SCATTER64_INLINE void store_lanes(T* out, auto value) {
  if constexpr (kNeedsF16C<T> && size > 1) {
    constexpr uint16_t kZeros[size] = {};
    Widened<T, size> halves(kZeros);
    for (int64_t i = 0; i < size; ++i) {
      halves.values[i] = value(i);
    }
    halves.store(out);
  } else {
    Single<T> values[size];
    for (int64_t i = 0; i < size; ++i) {
      values[i] = value(i);
    }
    for (int64_t i = 0; i < size; ++i) {
      out[i] = T(values[i]);
    }
  }
}

/** Gives `values` where the gate is open, and else 0. See ops/segments.h. */
template <typename V>
SCATTER64_INLINE V
gated(V values, V source, auto weight, V target, bool is_transposed) {
  V own = (is_transposed ? target : source) * weight;
  V best = is_transposed ? source : target;
  return (own == best) | ((own != own) & (best != best)) ? values : V{};
}

/** Runs `loop`, for the vector instructions unless `size` is 1. */
template <int64_t size>
void with_lanes(const auto& loop) {
  if constexpr (size == 1) {
    loop();
  } else {
    with_vectors(loop);
  }
}

/** Calls `f` with a null pointer to the type of a float `encoding`. */
void with_float_type(Encoding encoding, auto f) {
  encoding == Encoding::Float16        ? f((mx::float16_t*)nullptr)
      : encoding == Encoding::BFloat16 ? f((mx::bfloat16_t*)nullptr)
      : encoding == Encoding::Float32  ? f((float*)nullptr)
                                       : f((double*)nullptr);
}

} // namespace mlx_scatter64::cpu
