// The buffers of a dispatch, and loads and stores of their elements. Elements
// are handled as bits, of a width that is known only at run time.

#pragma once

#include <metal_stdlib>

#include "kernels/shared/params.h"

struct Arrays {
  // What the pass writes: the output, or a temporary buffer.
  device uchar* target;
  // A second buffer that it may write, such as a table of tickets.
  device uchar* scratch;
  // The updates.
  const device uchar* source;
  // A second buffer that it only reads, such as the operand of a gather.
  const device uchar* lookup;
  const constant Operation* operation;
  const constant PositionDim* position_dims;
};

// The arguments that every kernel begins with, and the Arrays made of them.
// clang-format off
#define ARRAY_ARGUMENTS                                              \
  device uchar* target [[buffer(kTargetBinding)]],                   \
  device uchar* scratch [[buffer(kScratchBinding)]],                 \
  const device uchar* source [[buffer(kSourceBinding)]],             \
  const device uchar* lookup [[buffer(kLookupBinding)]],             \
  const constant Operation& operation [[buffer(kOperationBinding)]], \
  const constant PositionDim* position_dims [[buffer(kPositionDimsBinding)]]
#define ARRAYS Arrays{target, scratch, source, lookup, &operation, position_dims}
// clang-format on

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

// Copies one element to the target. It tests the element's width once, where
// load_element() and then store_element() would test it twice.
template <typename Offset>
inline void
copy_element(Arrays arrays, Offset place, const device uchar* from, Offset at) {
  switch (arrays.operation->element_bytes) {
    case 8:
      return copy_as<ulong>(arrays.target, place, from, at);
    case 4:
      return copy_as<uint>(arrays.target, place, from, at);
    case 2:
      return copy_as<ushort>(arrays.target, place, from, at);
    default:
      return copy_as<uchar>(arrays.target, place, from, at);
  }
}

template <typename Offset>
inline ulong load_update(Arrays arrays, Offset at) {
  return load_element(arrays.source, at, arrays.operation->element_bytes);
}

template <typename Offset>
inline ulong load_update64(Arrays arrays, Offset at) {
  return load_element(arrays.source, at, 8u);
}

// The offset of the update at `position` from the one at position 0. Contiguous
// updates have one dimension, and so need no division.
template <typename Offset>
inline Offset update_at(Arrays arrays, uint position) {
  Offset at = 0;
  for (uint d = arrays.operation->position_ndim; d > 0; d--) {
    const constant PositionDim& dim = arrays.position_dims[d - 1];
    uint above = d > 1 ? position / uint(dim.size) : 0u;
    at += Offset(position - above * uint(dim.size)) * Offset(dim.update_stride);
    position = above;
  }
  return at;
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
