// How an element's bits are read. Both backends handle elements as unsigned
// integers, so an encoding and a width in bytes stand for a dtype.

#pragma once

#ifdef __METAL_VERSION__
#include <metal_stdlib>
#define SCATTER64_UNROLL _Pragma("clang loop unroll(full)")
#else
#include <cstdint>
#define SCATTER64_UNROLL _Pragma("GCC unroll 8")
#endif

// A bool is an unsigned byte.
enum class Encoding : uint32_t {
  Unsigned,
  Signed,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
};

constexpr bool is_float(Encoding encoding) {
  return encoding != Encoding::Unsigned && encoding != Encoding::Signed;
}

constexpr uint64_t all_bits(uint32_t bytes) {
  return ~uint64_t(0) >> (64u - 8u * bytes);
}

constexpr uint64_t bits_of_one(Encoding encoding) {
  switch (encoding) {
    case Encoding::Unsigned:
    case Encoding::Signed:
      break;
    case Encoding::Float16:
      return 0x3c00u;
    case Encoding::BFloat16:
      return 0x3f80u;
    case Encoding::Float32:
    case Encoding::Complex64:
      return 0x3f800000u;
    case Encoding::Float64:
      return uint64_t(0x3ffu) << 52;
  }
  return 1u;
}

// For a float it is infinity, in both parts of a complex number.
constexpr uint64_t bits_of_greatest(Encoding encoding, uint32_t bytes) {
  switch (encoding) {
    case Encoding::Unsigned:
      break;
    case Encoding::Signed:
      return all_bits(bytes) >> 1;
    case Encoding::Float16:
      return 0x7c00u;
    case Encoding::BFloat16:
      return 0x7f80u;
    case Encoding::Float32:
      return 0x7f800000u;
    case Encoding::Float64:
      return uint64_t(0x7ffu) << 52;
    case Encoding::Complex64:
      return uint64_t(0x7f800000u) << 32 | 0x7f800000u;
  }
  return all_bits(bytes);
}

constexpr uint64_t bits_of_least(Encoding encoding, uint32_t bytes) {
  uint64_t greatest = bits_of_greatest(encoding, bytes);
  if (!is_float(encoding)) {
    return greatest ^ all_bits(bytes);
  }
  uint64_t sign = uint64_t(1) << (8u * bytes - 1u);
  return greatest | sign | (encoding == Encoding::Complex64 ? sign >> 32 : 0u);
}
