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
  } else if constexpr (size == 4 && std::is_same_v<To, double>) {
    // GCC would convert each half of the vector by itself.
    return Lanes<To, size>{lanes[0], lanes[1], lanes[2], lanes[3]};
  } else {
    return __builtin_convertvector(lanes, Lanes<To, size>);
  }
}

#ifdef __x86_64__

// Compilers convert half-precision floats one at a time, or through memory.
// widen() and narrow() convert 4 or 8 lanes at once.

template <int64_t size, typename T>
[[SCATTER64_VECTOR_TARGET]] inline void widen(const T* from, void* to) {
  __m128i halves =
      size == 8 ? _mm_loadu_si128((const __m128i*)from) : _mm_loadu_si64(from);
  if constexpr (size == 8) {
    _mm256_storeu_ps(
        static_cast<float*>(to),
        kNeedsF16C<T>
            ? _mm256_cvtph_ps(halves)
            : __m256(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16)));
  } else {
    _mm_storeu_ps(
        static_cast<float*>(to),
        kNeedsF16C<T> ? _mm_cvtph_ps(halves)
                      : __m128(_mm_unpacklo_epi16(__m128i{}, halves)));
  }
}

[[SCATTER64_VECTOR_TARGET]] inline float widen_one(mx::float16_t half) {
  return _cvtsh_ss(std::bit_cast<uint16_t>(half));
}

template <int64_t size>
[[SCATTER64_VECTOR_TARGET]] inline void narrow(
    const void* from,
    mx::float16_t* to) {
  auto* floats = static_cast<const float*>(from);
  __m128i halves = size == 8
      ? _mm256_cvtps_ph(_mm256_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT)
      : _mm_cvtps_ph(_mm_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT);
  std::memcpy(static_cast<void*>(to), &halves, size * sizeof(*to));
}

#else

inline float widen_one(mx::float16_t half) {
  return half;
}

template <int64_t size, typename T>
void widen(const T* from, void* to) {
  for (int64_t i = 0; i < size; ++i) {
    static_cast<float*>(to)[i] = float(from[i]);
  }
}

template <int64_t size>
void narrow(const void* from, mx::float16_t* to) {
  for (int64_t i = 0; i < size; ++i) {
    to[i] = mx::float16_t(static_cast<const float*>(from)[i]);
  }
}

#endif

template <int64_t size, typename T>
SCATTER64_INLINE Lanes<Single<T>, size> load_lanes(const T* from) {
  Lanes<Single<T>, size> lanes;
  if constexpr (!kIsHalf<T>) {
    std::memcpy(&lanes, from, sizeof(lanes));
  } else if constexpr (size == 1) {
    lanes = float(*from);
  } else {
    widen<size>(from, &lanes);
  }
  return lanes;
}

/** One number, in a loop over vectors of `size`. */
template <int64_t size, typename T>
SCATTER64_INLINE Single<T> load_one(const T* from) {
  if constexpr (std::is_same_v<T, mx::float16_t> && size > 1) {
    return widen_one(*from);
  } else {
    return Single<T>(*from);
  }
}

/**
 * Rounds to T. For bfloat16, a NaN must have come from a bfloat16 or from
 * arithmetic, as rounding any other payload could turn it into a number.
 */
template <int64_t size, typename T>
SCATTER64_INLINE void store_lanes(T* to, Lanes<Single<T>, size> lanes) {
  if constexpr (!kIsHalf<T>) {
    std::memcpy(to, &lanes, sizeof(lanes));
  } else if constexpr (size == 1) {
    *to = T(lanes);
  } else if constexpr (std::is_same_v<T, mx::float16_t>) {
    narrow<size>(&lanes, to);
  } else {
    auto bits = std::bit_cast<Lanes<uint32_t, size>>(lanes);
    auto halves =
        converted<uint16_t, size>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    std::memcpy(static_cast<void*>(to), &halves, sizeof(halves));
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
