// Loads an update whose dtype may be narrower than its slot's, and widens it.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/shared/soft_float.h"

// The bits of an update of 32 bits or less, extended with zeros. With the
// widest case first, Mesa's code for an integer sum is about a sixth longer.
template <typename Offset>
inline uint load_word_update(Arrays arrays, Offset at) {
  uint bytes = arrays.operation->update_bytes;
  if (bytes == 1u) {
    return arrays.source[at];
  }
  return bytes == 2u
      ? uint(reinterpret_cast<const device ushort*>(arrays.source)[at])
      : reinterpret_cast<const device uint*>(arrays.source)[at];
}

// An integer of 32 bits or less, as the unsigned T that it wraps to.
template <typename T, typename Offset>
inline T load_integer_update(Arrays arrays, Offset at) {
  const constant Operation& operation = *arrays.operation;
  uint is_signed = uint(operation.update_encoding == Encoding::Signed);
  uint sign = is_signed << (8u * operation.update_bytes - 1u);
  return T(load_word_update(arrays, at) ^ sign) - T(sign);
}

// A float of 32 bits or less, or an integer of 16 bits or less. Each is exact
// as a float32.
template <typename Offset>
inline float load_float_update(Arrays arrays, Offset at) {
  Encoding encoding = arrays.operation->update_encoding;
  if (encoding == Encoding::Float32) {
    return reinterpret_cast<const device float*>(arrays.source)[at];
  }
  if (is_float(encoding)) {
    uint bits = reinterpret_cast<const device ushort*>(arrays.source)[at];
    return decode_float(bits, encoding);
  }
  return float(as_type<int>(load_integer_update<uint>(arrays, at)));
}

// The bits of that float32, negated if the call subtracts.
template <typename Offset>
inline uint load_float_term(Arrays arrays, Offset at) {
  bool negates = arrays.operation->reduction == Reduction::Subtract;
  uint bits = as_type<uint>(load_float_update(arrays, at));
  return bits ^ (negates ? 0x80000000u : 0u);
}

inline ulong widened_integer(ulong sign, ulong magnitude) {
  int exponent = Binary64::kBias + Binary64::kPoint;
  return magnitude == 0u ? 0u : Binary64::rounded(sign, magnitude, exponent);
}

inline ulong widened(ulong bits, const constant Operation& operation) {
  ulong top = ulong(1) << (8u * operation.update_bytes - 1u);
  switch (operation.update_encoding) {
    case Encoding::Float16:
      return to_binary64<Binary16>(uint(bits));
    case Encoding::BFloat16:
      return to_binary64<BFloat16>(uint(bits));
    case Encoding::Float32:
    case Encoding::Complex64:
      return to_binary64<Binary32>(uint(bits));
    default:
      return operation.update_encoding == Encoding::Signed && bits >= top
          ? widened_integer(Binary64::sign_bit(), 2u * top - bits)
          : widened_integer(0u, bits);
  }
}

// The bits of a float64, from an update of any dtype.
template <typename Offset>
inline ulong load_float64_update(Arrays arrays, Offset at) {
  const constant Operation& operation = *arrays.operation;
  if (operation.update_encoding == Encoding::Float64) {
    return load_update64(arrays, at);
  }
  return widened(
      load_element(arrays.source, at, operation.update_bytes), operation);
}
