// Combines two elements with no atomics, for a reduction and a dtype that are
// known only at run time.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/shared/complex.h"
#include "kernels/shared/ordered_key.h"
#include "kernels/shared/soft_float.h"

inline ulong ordered_key_of_element(
    ulong bits,
    const constant Operation& operation) {
  if (operation.element_bytes == 8u && is_float(operation.encoding)) {
    return ordered_key_of_pair(bits, operation.reduction, operation.encoding);
  }
  ulong top = bits << (64u - 8u * operation.element_bytes);
  Ordering ordering = ordering_for(operation.reduction, operation.encoding);
  bool ascends = keeps_greatest(operation.reduction);
  return from_words(
      ascends ? low_word(top) : ~low_word(top),
      ordered_key(high_word(top), ordering));
}

// The GPU's own float32, as a Number for combine_floats().
struct HardwareFloat {
  typedef float Bits;

  static float add(float a, float b) {
    return a + b;
  }

  static float subtract(float a, float b) {
    return a - b;
  }

  static float multiply(float a, float b) {
    return a * b;
  }

  static float divide(float a, float b) {
    return a / b;
  }
};

struct HardwareArithmetic {
  static ulong combine(ulong a, ulong b, const constant Operation& operation) {
    Reduction reduction = operation.reduction;
    if (traits_of(reduction).engine == Engine::Extremum) {
      return ordered_key_of_element(b, operation) >
              ordered_key_of_element(a, operation)
          ? b
          : a;
    }
    if (!is_float(operation.encoding)) {
      return combine_integers(a, b, reduction);
    }
    float x = decode_float(uint(a), operation.encoding);
    float y = decode_float(uint(b), operation.encoding);
    return encode_float(
        combine_floats<HardwareFloat>(x, y, reduction), operation.encoding);
  }
};

// For 64-bit floats, and for results that must have the same bits as the CPU's.
struct SoftwareArithmetic {
  static ulong combine(ulong a, ulong b, const constant Operation& operation) {
    Reduction reduction = operation.reduction;
    switch (operation.encoding) {
      case Encoding::Float16:
        return combine_floats<Binary16>(uint(a), uint(b), reduction);
      case Encoding::BFloat16:
        return combine_floats<BFloat16>(uint(a), uint(b), reduction);
      case Encoding::Float32:
        return combine_floats<Binary32>(uint(a), uint(b), reduction);
      case Encoding::Float64:
        return combine_floats<Binary64>(a, b, reduction);
      default:
        return combine_floats<Complex<Binary32>>(a, b, reduction);
    }
  }
};
