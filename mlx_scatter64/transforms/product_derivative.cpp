// The derivative of a product with respect to one factor is the product of the
// others. That can be in range even when the result, or some partial product,
// is not. So the factors are kept as Scaled, and rounded only at the end.

#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/transforms/linear.h"
#include "mlx_scatter64/transforms/scaled.h"

namespace mlx_scatter64::derivatives {

namespace {

// The updates as Scaled factors. A slot's mantissas can be multiplied in any
// order, and stay within a factor of about 2^kMaxDrift of 1.
//
// Where they could drift further, each mantissa's size is moved into its
// exponent. That rounds, so it is done only in those slots.
Scaled steady_factors(const Primal& call) {
  constexpr int64_t kMaxDrift = 32;
  auto s = call.s;
  auto factors = Scaled::split(call.factors(), s);
  auto logs = factors.log_of_mantissa();
  auto drift = call.read(call.sum_by_slot(mx::abs(logs, s)));
  auto may_drift = mx::greater(drift, array(kMaxDrift * Scaled::kOctave), s);
  return factors.shifted(compat::where(may_drift, logs, array(int64_t{0}), s));
}

Scaled product_by_slot(const Primal& call, const Scaled& factors) {
  auto ones = call.in_every_slot(array(1, factors.mantissa.dtype()));
  return {
      call.reduce(Reduction::Multiply, ones, factors.mantissa),
      call.sum_by_slot(factors.exponent),
      call.s};
}

Scaled read(const Primal& call, const Scaled& slots) {
  return {call.read(slots.mantissa, 1), call.read(slots.exponent), call.s};
}

// For each update, the product of the others in its slot. A zero, an infinity
// or a NaN cannot be divided out again, so those are counted instead.
Scaled product_of_others(const Primal& call, const Scaled& factors) {
  auto s = call.s;
  auto& all = factors.mantissa;
  auto number = [&](float value) { return array(value, all.dtype()); };
  auto size = mx::abs(mx::stop_gradient(all, s), s);
  auto real = [&](float value) { return array(value, size.dtype()); };
  // A NaN is both, so that it comes back as zero times infinity.
  auto is_zero = mx::logical_not(mx::greater(size, real(0), s), s);
  auto is_infinite = mx::logical_not(mx::less(size, real(2), s), s);
  auto count_others = [&](const array& flags) {
    return mx::subtract(call.read(call.count_by_slot(flags)), flags, s);
  };

  auto is_negative = mx::less(mx::real(all, s), real(0), s);
  auto signs = compat::where(is_negative, number(-1), number(1), s);
  auto is_counted = mx::logical_or(is_zero, is_infinite, s);
  Scaled finite{compat::where(is_counted, signs, all, s), factors.exponent, s};
  auto others = read(call, product_by_slot(call, finite)) / finite;

  // A single other zero stays a factor, for the sake of second derivatives.
  auto zeros = compat::where(mx::equal(size, real(0), s), all, number(0), s);
  auto other_zero = mx::subtract(call.read(call.sum_by_slot(zeros)), zeros, s);
  auto zero_count = count_others(is_zero);
  auto has_zeros = [&](uint32_t n) {
    return mx::equal(zero_count, array(n), s);
  };
  auto zero_part = compat::where(
      has_zeros(0),
      number(1),
      compat::where(has_zeros(1), other_zero, number(0), s),
      s);
  auto has_infinity = mx::greater(count_others(is_infinite), array(0u), s);
  auto infinite_part =
      compat::where(has_infinity, guarded(real(INFINITY), s), real(1), s);
  others.mantissa = mx::multiply(
      mx::multiply(others.mantissa, zero_part, s), infinite_part, s);
  return others;
}

} // namespace

Linear linearize_scaling(const Primal& call, Reduction reduction) {
  auto s = call.s;
  bool divides = reduction == Reduction::Divide;
  auto factors = steady_factors(call);
  auto product = product_by_slot(call, factors);
  auto through_operand = [=](const array& change) {
    auto scaled = Scaled::split(change, s);
    return (divides ? scaled / product : scaled * product)
        .value(change.dtype());
  };
  auto weigh = [=, &call](const array& change) {
    auto operand = Scaled::split(call.read(call.operand), s);
    auto weights = divides ? operand / (read(call, product) * factors)
                           : operand * product_of_others(call, factors);
    auto signed_change = divides ? mx::negative(change, s) : change;
    return (Scaled::split(signed_change, s) * weights).value(change.dtype());
  };
  return {through_operand, weigh};
}

} // namespace mlx_scatter64::derivatives
