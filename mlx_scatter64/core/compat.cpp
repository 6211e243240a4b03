#include "mlx_scatter64/core/compat.h"

#include <numbers>

#include "mlx/transforms.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/transforms/batches.h"
#include "mlx_scatter64/transforms/custom_derivatives.h"

namespace mlx_scatter64::compat {

namespace {

// `b` divides `a`. Before 0.31.2, MLX's floor_divide gives floats under vmap.
mx::array divide_exactly(const mx::array& a, const mx::array& b, mx::Stream s) {
  if (MLX_VERSION_NUMERIC >= 31002) {
    return mx::floor_divide(a, b, s);
  }
  auto divide = [s](const Arrays& in) {
    return Arrays{mx::floor_divide(in[0], in[1], s)};
  };
  auto batched = [s](const Arrays& in, const std::vector<int>& axes) {
    return with_axis(
        {divide_exactly(
            batch_first(in[0], axes[0], s), batch_first(in[1], axes[1], s), s)},
        0);
  };
  return mx::custom_function(
      divide, {}, {}, batched)(mx::broadcast_arrays({a, b}, s))[0];
}

} // namespace

mx::array where(
    const mx::array& condition,
    const mx::array& x,
    const mx::array& y,
    mx::Stream s) {
  if (MLX_VERSION_NUMERIC >= 32000) {
    return mx::where(condition, x, y, s);
  }
  // MLX takes the jvp of every node that a tangent reaches, even an unused one.
  auto fixed = [&](const mx::array& a) { return mx::stop_gradient(a, s); };
  auto value = mx::where(fixed(condition), fixed(x), fixed(y), s);
  auto dtype = value.dtype();
  if (!mx::issubdtype(dtype, mx::inexact)) {
    return value;
  }
  // A rule's arrays are the value, x, y, the condition and the changes.
  auto jvp = [s](const Arrays& a) {
    return Arrays{compat::where(a[3], a[4], a[5], s)};
  };
  auto vjp = [s, dtype](const Arrays& a) {
    mx::array zero(0, dtype);
    return Arrays{
        compat::where(a[3], a[4], zero, s), compat::where(a[3], zero, a[4], s)};
  };
  auto inputs = mx::broadcast_arrays(
      {mx::astype(x, dtype, s), mx::astype(y, dtype, s), fixed(condition)}, s);
  return with_derivatives(
      value, {inputs[0], inputs[1]}, {inputs[2]}, {jvp, vjp}, s);
}

mx::array floor_divide(const mx::array& a, const mx::array& b, mx::Stream s) {
  return MLX_VERSION_NUMERIC >= 32004
      ? mx::floor_divide(a, b, s)
      : divide_exactly(mx::subtract(a, mx::remainder(a, b, s), s), b, s);
}

mx::array exp(const mx::array& x, mx::Stream s) {
  return MLX_VERSION_NUMERIC >= 32005 || x.dtype() != mx::float64
      ? mx::exp(x, s)
      : mx::power(guarded(mx::array(std::numbers::e, mx::float64), s), x, s);
}

} // namespace mlx_scatter64::compat
