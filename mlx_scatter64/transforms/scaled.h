// Floats with their exponents kept apart, so that products of them neither
// overflow nor underflow. They are made of MLX's ops, and so have derivatives
// of any order.

#pragma once

#include "mlx/stream.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/**
 * The value mantissa * 2^(exponent / kOctave). The exponent is an int64 in
 * fixed point, and has no derivative.
 */
struct Scaled {
  /** The exponent of a factor of 2. */
  static constexpr int kOctave = 1 << 22;

  mx::array mantissa;
  mx::array exponent;
  mx::Stream s;

  /**
   * Exactly `a`, in at least float32. The exponent is whole, and the mantissa's
   * size is about 1. A zero, an infinity or a NaN stays as it is.
   */
  static Scaled split(const mx::array& a, mx::Stream s);

  /** log2 of the mantissa's size in fixed point, or 0 if that is not finite. */
  mx::array log_of_mantissa() const;

  /** The same value, with `amount` moved from the mantissa to the exponent. */
  Scaled shifted(const mx::array& amount) const;

  Scaled operator*(const Scaled& other) const;
  Scaled operator/(const Scaled& other) const;

  mx::array value(mx::Dtype dtype) const;
};

} // namespace mlx_scatter64
