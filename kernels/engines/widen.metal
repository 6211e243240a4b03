// Casts any dtype to the bits of float64. MLX has no such cast on the GPU.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/site.metal"
#include "kernels/shared/soft_float.h"

inline ulong widened_integer(ulong sign, ulong magnitude) {
  int exponent = Binary64::kBias + Binary64::kPoint;
  return magnitude == 0u ? 0u : Binary64::rounded(sign, magnitude, exponent);
}

template <typename Real>
inline ulong widened_float(uint bits) {
  ulong sign = (bits & Real::sign_bit()) != 0u ? Binary64::sign_bit() : 0u;
  if (Real::magnitude(bits) == 0u) {
    return sign;
  }
  typename Real::Parts parts = Real::unpacked(bits);
  ulong significand = ulong(parts.significand) << 32;
  if (Real::magnitude(bits) < Real::infinity()) {
    int exponent = parts.exponent - int(Real::kBias) + int(Binary64::kBias);
    return Binary64::rounded(sign, significand, exponent);
  }
  // A NaN keeps its payload, as it does on the CPU.
  return sign | (Real::is_nan(bits) ? Binary64::nan() : Binary64::infinity()) |
      significand >> Binary64::kGuardBits;
}

inline ulong widened(ulong bits, const constant Operation& operation) {
  ulong top = ulong(1) << (8u * operation.element_bytes - 1u);
  switch (operation.encoding) {
    case Encoding::Float16:
      return widened_float<Binary16>(uint(bits));
    case Encoding::BFloat16:
      return widened_float<BFloat16>(uint(bits));
    case Encoding::Float32:
    case Encoding::Complex64:
      return widened_float<Binary32>(uint(bits));
    default:
      return operation.encoding == Encoding::Signed && bits >= top
          ? widened_integer(Binary64::sign_bit(), 2u * top - bits)
          : widened_integer(0u, bits);
  }
}

// A direct action.
struct Widen {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    ulong bits = widened(load_update(arrays, site.update), *arrays.operation);
    store_element(arrays.target, site.slot, 8u, bits);
  }
};
