// The sources of a kernel's values. Each has a type Value and a function
// load(updates, offset), and a kernel takes one as a template argument.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/shared/soft_float.h"

struct Updates {
  const device uchar* data;
  const constant Operation* operation;
};

/** The bits as they are: 64 of them, or up to 32 extended with zeros. */
template <typename T>
struct Stored {
  typedef T Value;
  enum : uint { kIsWidened = 0 };

  template <typename Offset>
  static T load(Updates updates, Offset at) {
    if constexpr (sizeof(T) == 4) {
      // With the widest case first, Mesa's code for a sum is a sixth longer.
      uint bytes = updates.operation->update_bytes;
      if (bytes == 1u) {
        return updates.data[at];
      } else if (bytes == 2u) {
        return reinterpret_cast<const device ushort*>(updates.data)[at];
      }
    }
    return reinterpret_cast<const device T*>(updates.data)[at];
  }
};

/** An integer of 32 bits or less, as the wider unsigned T that it wraps to. */
template <typename T>
struct Widened {
  typedef T Value;
  enum : uint { kIsWidened = 1 };

  template <typename Offset>
  static T load(Updates updates, Offset at) {
    const constant Operation& operation = *updates.operation;
    uint is_signed = uint(operation.update_encoding == Encoding::Signed);
    uint sign = is_signed << (8u * operation.update_bytes - 1u);
    return T(Stored<uint>::load(updates, at) ^ sign) - T(sign);
  }
};

/** A float of 32 bits or less, or an integer of 16 or less. Each is exact. */
struct AsFloat32 {
  typedef uint Value;

  template <typename Offset>
  static uint load(Updates updates, Offset at) {
    Encoding encoding = updates.operation->update_encoding;
    if (encoding == Encoding::Float32) {
      return reinterpret_cast<const device uint*>(updates.data)[at];
    }
    if (is_float(encoding)) {
      uint bits = reinterpret_cast<const device ushort*>(updates.data)[at];
      return as_type<uint>(decode_float(bits, encoding));
    }
    return as_type<uint>(float(as_type<int>(Widened<uint>::load(updates, at))));
  }
};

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

/** The bits of a float64, from any dtype. */
struct AsFloat64 {
  typedef ulong Value;

  template <typename Offset>
  static ulong load(Updates updates, Offset at) {
    const constant Operation& operation = *updates.operation;
    if (operation.update_encoding == Encoding::Float64) {
      return Stored<ulong>::load(updates, at);
    }
    return widened(
        load_element(updates.data, at, operation.update_bytes), operation);
  }
};

/** The bits of a float from `Values`, negated if the call subtracts. */
template <typename Values, typename Offset>
inline typename Values::Value load_term(Updates updates, Offset at) {
  typedef typename Values::Value Bits;
  bool negates = updates.operation->reduction == Reduction::Subtract;
  return Values::load(updates, at) ^ (negates ? ~(~Bits(0) >> 1) : Bits(0));
}
