// The few functions on floats that C++ and Metal spell differently.

#pragma once

#include "kernels/shared/encoding.h"

#ifdef __METAL_VERSION__
#define SCATTER64_MATH metal
#define SCATTER64_BIT_CAST as_type
#else
#include <bit>
#include <cmath>
#define SCATTER64_MATH std
#define SCATTER64_BIT_CAST std::bit_cast

template <typename Vector>
auto bits_of_float(Vector floats) {
  typedef uint32_t Words __attribute__((vector_size(sizeof(Vector))));
  return std::bit_cast<Words>(floats);
}
#endif

inline uint32_t bits_of_float(float x) {
  return SCATTER64_BIT_CAST<uint32_t>(x);
}

inline float float_of_bits(uint32_t bits) {
  return SCATTER64_BIT_CAST<float>(bits);
}

/** For constants. Metal has no hexadecimal floats. */
template <typename Float>
constexpr Float power_of_two(int exponent) {
  Float power = 1;
  for (; exponent > 0; exponent--) {
    power *= 2;
  }
  return power;
}
