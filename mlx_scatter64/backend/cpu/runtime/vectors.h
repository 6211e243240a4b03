// What the loops need to run as vector instructions: NEON on arm64, and AVX2 on
// x86. They are plain C++ with fixed strides, which the compiler vectorises.

#pragma once

#include <cstring>
#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "mlx/types/half_types.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64::cpu {

// One register of AVX2, or two of NEON.
constexpr int64_t kVectorBytes = 32;

#ifdef __x86_64__

#define SCATTER64_VECTOR_TARGET gnu::target("avx2,f16c")

/** If false, a call must take the general loops, which allow any strides. */
inline const bool kHasVectors = [] {
  __builtin_cpu_init();
  // Every processor with AVX2 has F16C too.
  return __builtin_cpu_supports("avx2") != 0;
}();

#else

#define SCATTER64_VECTOR_TARGET

constexpr bool kHasVectors = true;

#endif

// Clang's `flatten` goes only one call deep, and would leave a call in each
// row.
#ifdef __clang__
#define SCATTER64_INLINE [[gnu::always_inline]] inline
#define SCATTER64_INLINE_LAMBDA __attribute__((always_inline))
#else
#define SCATTER64_INLINE
#define SCATTER64_INLINE_LAMBDA
#endif

/**
 * Runs `loop`, which is compiled here, with all that it calls, for the vector
 * instructions. Call it only if kHasVectors. The loop should capture by value,
 * so the compiler knows that no store changes what it captured.
 */
template <typename Loop>
[[SCATTER64_VECTOR_TARGET, gnu::flatten, gnu::noinline]] auto with_vectors(
    const Loop loop) {
  return loop();
}

/** For a loop that has no general form. On x86 it is compiled twice. */
auto with_any_vectors(const auto& loop) {
  return kHasVectors ? with_vectors(loop) : loop();
}

template <auto value>
using Constant = std::integral_constant<decltype(value), value>;

/**
 * Covers `count` elements by calling `visit(first, size)`, where the size is a
 * Constant: `lanes` as often as that fits, and then halves of it. A compiler's
 * own loop would spend most of a short row in starting and finishing. Here
 * every row takes the same branches, which the processor soon predicts.
 */
template <int64_t lanes>
SCATTER64_INLINE void for_each_chunk(int64_t count, auto visit) {
  int64_t first = 0;
  for (; first != (count & -lanes); first += lanes) {
    visit(first, Constant<lanes>{});
    // This keeps the loop as it is. A copy would become a call of memmove.
    asm volatile("");
  }
  auto finish = [&]<int64_t size>(auto& next, Constant<size>) {
    if constexpr (size > 0) {
      if (count & size) {
        visit(first, Constant<size>{});
        first += size;
      }
      next(next, Constant<size / 2>{});
    }
  };
  if (count & (lanes - 1)) {
    finish(finish, Constant<lanes / 2>{});
  }
}

/**
 * Calls `loop(count)`, of which there is a copy for each remainder of `count`
 * by `lanes`. In each copy the compiler knows how for_each_chunk() will finish.
 */
template <int64_t lanes, int64_t rest = lanes - 1>
auto with_known_remainder(int64_t count, auto loop) {
  if constexpr (rest > 0) {
    if ((count & (lanes - 1)) != rest) {
      return with_known_remainder<lanes, rest - 1>(count, loop);
    }
  }
  return loop((count & -lanes) | rest);
}

/** Whether T is a float16 that compilers convert only one at a time. */
template <typename T>
constexpr bool kNeedsF16C =
#ifdef __x86_64__
    std::is_same_v<T, mx::float16_t>;
#else
    false;
#endif

/** Up to a vector of float16, held as float32. It is defined only for x86. */
template <typename T, int64_t size>
struct Widened;

#ifdef __x86_64__

template <int64_t size>
struct Widened<mx::float16_t, size> {
  [[SCATTER64_VECTOR_TARGET]] explicit Widened(const void* from) {
    if constexpr (size == std::extent_v<decltype(values)>) {
      halves = _mm_loadu_si128(static_cast<const __m128i*>(from));
    } else {
      // In a register, as a load that spans several stores would wait for them.
      int64_t word = 0;
      std::memcpy(&word, from, size * sizeof(mx::float16_t));
      halves = _mm_cvtsi64_si128(word);
    }
    _mm256_storeu_ps(values, _mm256_cvtph_ps(halves));
  }

  /** Rounds the values. Where a NaN was read, it is written back unchanged. */
  [[SCATTER64_VECTOR_TARGET]] void store(void* to) const {
    auto rounded =
        _mm256_cvtps_ph(_mm256_loadu_ps(values), _MM_FROUND_TO_NEAREST_INT);
    auto was_nan = _mm_cmpgt_epi16(
        _mm_and_si128(halves, _mm_set1_epi16(0x7fff)), _mm_set1_epi16(0x7c00));
    rounded = _mm_blendv_epi8(rounded, halves, was_nan);
    std::memcpy(to, &rounded, size * sizeof(mx::float16_t));
  }

  __m128i halves;
  float values[kVectorBytes / sizeof(float)];
};

#endif

} // namespace mlx_scatter64::cpu
