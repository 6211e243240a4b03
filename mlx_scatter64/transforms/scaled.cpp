#include "mlx_scatter64/transforms/scaled.h"

#include "mlx/ops.h"
#include "mlx_scatter64/core/compat.h"

namespace mlx_scatter64 {

namespace {

using mx::array;

/** An IEEE format, and the integer of its width. */
struct Format {
  mx::Dtype real;
  mx::Dtype bits;
  int fraction_bits;
  int bias;
};

Format format_of(const array& a) {
  return a.dtype() == mx::float64 ? Format{mx::float64, mx::int64, 52, 1023}
                                  : Format{mx::float32, mx::int32, 23, 127};
}

// Made from bits, as a GPU's exp2 need not be exact.
array power_of_two(const array& whole, Format format, mx::Stream s) {
  auto biased =
      mx::add(mx::astype(whole, format.bits, s), array(format.bias), s);
  array unit(int64_t{1} << format.fraction_bits, format.bits);
  auto power = mx::view(mx::multiply(biased, unit, s), format.real, s);
  return mx::stop_gradient(power, s);
}

// a * 2^whole in two steps, as one power of two spans only half of the range.
array scale(const array& a, const array& whole, mx::Stream s) {
  auto format = format_of(a);
  auto number = [&](int value) { return array(value, format.real); };
  int most = 2 * (format.bias - 1);
  auto clipped = mx::clip(whole, number(-most), number(most), s);
  auto first = mx::floor(mx::divide(clipped, number(2), s), s);
  auto second = mx::subtract(clipped, first, s);
  return mx::multiply(
      mx::multiply(a, power_of_two(first, format, s), s),
      power_of_two(second, format, s),
      s);
}

// 2^(exponent / kOctave), which is exactly 1 for an exponent of 0.
array fractional_power(const array& exponent, Format format, mx::Stream s) {
  auto octaves = mx::divide(
      mx::astype(exponent, format.real, s),
      array(Scaled::kOctave, format.real),
      s);
  return mx::stop_gradient(mx::power(array(2, format.real), octaves, s), s);
}

// Or 0, for a size of zero, infinity or NaN.
array finite_log2(const array& size, mx::Stream s) {
  auto log = mx::log2(size, s);
  auto is_finite = mx::less(mx::abs(log, s), array(2048, log.dtype()), s);
  return compat::where(is_finite, log, array(0, log.dtype()), s);
}

array in_fixed_point(const array& octaves, mx::Stream s) {
  array octave(Scaled::kOctave, octaves.dtype());
  auto steps = mx::round(mx::multiply(octaves, octave, s), s);
  return mx::astype(steps, mx::int64, s);
}

} // namespace

Scaled Scaled::split(const array& a, mx::Stream s) {
  auto wide = mx::astype(a, mx::promote_types(a.dtype(), mx::float32), s);
  auto constant = mx::stop_gradient(wide, s);
  // The modulus of a complex number would square its parts, and can overflow.
  auto size = mx::abs(mx::real(constant, s), s);
  if (a.dtype() == mx::complex64) {
    size = mx::maximum(size, mx::abs(mx::imag(constant, s), s), s);
  }
  auto whole = mx::round(finite_log2(size, s), s);
  return {scale(wide, mx::negative(whole, s), s), in_fixed_point(whole, s), s};
}

array Scaled::log_of_mantissa() const {
  auto size = mx::abs(mx::stop_gradient(mantissa, s), s);
  return in_fixed_point(finite_log2(size, s), s);
}

Scaled Scaled::shifted(const array& amount) const {
  auto factor = fractional_power(amount, format_of(mantissa), s);
  return {mx::divide(mantissa, factor, s), mx::add(exponent, amount, s), s};
}

Scaled Scaled::operator*(const Scaled& other) const {
  return {
      mx::multiply(mantissa, other.mantissa, s),
      mx::add(exponent, other.exponent, s),
      s};
}

Scaled Scaled::operator/(const Scaled& other) const {
  return {
      mx::divide(mantissa, other.mantissa, s),
      mx::subtract(exponent, other.exponent, s),
      s};
}

array Scaled::value(mx::Dtype dtype) const {
  auto format = format_of(mantissa);
  auto steps = mx::stop_gradient(exponent, s);
  auto octaves = mx::divide(
      mx::astype(steps, format.real, s), array(kOctave, format.real), s);
  auto whole = mx::round(octaves, s);
  // Far out of range, `whole` is only near. The result is then 0 or infinite.
  array octave(kOctave, mx::int64);
  auto rest = mx::clip(
      mx::subtract(steps, in_fixed_point(whole, s), s),
      array(-kOctave, mx::int64),
      octave,
      s);
  auto near = mx::multiply(mantissa, fractional_power(rest, format, s), s);
  return mx::astype(scale(near, whole, s), dtype, s);
}

} // namespace mlx_scatter64
