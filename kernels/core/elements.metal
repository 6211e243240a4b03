// Loads and stores of elements. They are handled as bits, of a width that is
// known only at run time.

#pragma once

#include <metal_stdlib>

#include "kernels/shared/params.h"

inline uint low_bits(uint value, uint count) {
  return value & ((1u << count) - 1u);
}

inline device metal::atomic_uint* as_words(device uchar* bytes) {
  return reinterpret_cast<device metal::atomic_uint*>(bytes);
}

// An element narrower than 64 bits is extended with zeros.
template <typename Offset>
inline ulong load_element(const device uchar* from, Offset at, uint bytes) {
  switch (bytes) {
    case 8:
      return reinterpret_cast<const device ulong*>(from)[at];
    case 4:
      return reinterpret_cast<const device uint*>(from)[at];
    case 2:
      return reinterpret_cast<const device ushort*>(from)[at];
    default:
      return from[at];
  }
}

template <typename Offset>
inline void store_element(device uchar* to, Offset at, uint bytes, ulong bits) {
  switch (bytes) {
    case 8:
      reinterpret_cast<device ulong*>(to)[at] = bits;
      break;
    case 4:
      reinterpret_cast<device uint*>(to)[at] = uint(bits);
      break;
    case 2:
      reinterpret_cast<device ushort*>(to)[at] = ushort(bits);
      break;
    default:
      to[at] = uchar(bits);
  }
}

template <typename T, typename Offset>
inline void
copy_as(device uchar* to, Offset place, const device uchar* from, Offset at) {
  reinterpret_cast<device T*>(to)[place] =
      reinterpret_cast<const device T*>(from)[at];
}

// It tests the element's width once, where load_element() and then
// store_element() would test it twice.
template <typename Offset>
inline void copy_element(
    device uchar* to,
    Offset place,
    const device uchar* from,
    Offset at,
    uint bytes) {
  switch (bytes) {
    case 8:
      return copy_as<ulong>(to, place, from, at);
    case 4:
      return copy_as<uint>(to, place, from, at);
    case 2:
      return copy_as<ushort>(to, place, from, at);
    default:
      return copy_as<uchar>(to, place, from, at);
  }
}

inline float decode_float(uint bits, Encoding encoding) {
  if (encoding == Encoding::Float16) {
    return float(as_type<half>(ushort(bits)));
  }
  return as_type<float>(encoding == Encoding::BFloat16 ? bits << 16 : bits);
}

// Rounds to nearest even.
inline uint encode_float(float value, Encoding encoding) {
  if (encoding == Encoding::Float16) {
    return as_type<ushort>(half(value));
  }
  uint bits = as_type<uint>(value);
  if (encoding == Encoding::Float32) {
    return bits;
  }
  // Rounding could carry a NaN into a zero.
  bool is_nan = (bits & 0x7fffffffu) > 0x7f800000u;
  return is_nan ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
