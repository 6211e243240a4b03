#include <algorithm>
#include <cmath>

#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/transforms/tracing.h"

namespace mlx_scatter64 {

namespace {

bool may_view_first_input(const mx::array& a) {
  if (dynamic_cast<PassThrough*>(&a.primitive())) {
    return !is_named(a, {"Guard"});
  }
  return is_named(
      a,
      {"AsStrided",
       "Broadcast",
       "BroadcastAxes",
       "Contiguous",
       "Copy",
       "ExpandDims",
       "Flatten",
       "Reshape",
       "Slice",
       "Split",
       "Squeeze",
       "StopGradient",
       "Transpose",
       "Unflatten",
       "View",
       "ViewFloat64"});
}

bool may_be_unaligned(const mx::array& a) {
  if (a.itemsize() == 1 || a.size() == 0) {
    return false;
  }
  for (auto* node = &a;; node = &node->inputs()[0]) {
    if (node->status() != mx::array::unscheduled) {
      // A slice of narrower items could have moved the start anywhere.
      return node->itemsize() < a.itemsize() ||
          node->offset() % a.itemsize() != 0;
    }
    if (!node->has_primitive() || node->itemsize() < a.itemsize()) {
      // A placeholder of mx.compile or mx.vmap can stand for any array.
      return true;
    }
    if (is_named(*node, {"CustomTransforms", "Depends"})) {
      // These pass on several inputs.
      return true;
    }
    if (!may_view_first_input(*node)) {
      return false;
    }
  }
}

// Every release writes at least seven digits.
bool is_short_integer(double x) {
  bool is_minus_zero = x == 0 && std::signbit(x);
  return std::abs(x) < 1e7 && x == std::trunc(x) && !is_minus_zero;
}

bool may_be_changed_by_compile(const mx::array& a) {
  if (a.size() != 1 || !mx::issubdtype(a.dtype(), mx::inexact) ||
      a.has_primitive() || !is_tracing()) {
    return false;
  }
  if (!a.is_available()) {
    return true;
  }
  switch (a.dtype()) {
    case mx::float16:
      return !is_short_integer(float(*a.data<mx::float16_t>()));
    case mx::bfloat16:
      return !is_short_integer(float(*a.data<mx::bfloat16_t>()));
    case mx::float64:
      return !is_short_integer(*a.data<double>());
    default:
      return !std::all_of(
          a.data<float>(),
          a.data<float>() + a.itemsize() / sizeof(float),
          is_short_integer);
  }
}

} // namespace

mx::array guarded(const mx::array& a, mx::StreamOrDevice s) {
  if (!may_be_unaligned(a) && !may_be_changed_by_compile(a)) {
    return a;
  }
  auto stream = mx::to_stream(s);
  if (lacks_float64(a, stream)) {
    // MLX's kernels can only be given its bits, which are guarded in turn.
    return a;
  }
  return passed_through(std::make_shared<Guard>(stream), {a});
}

} // namespace mlx_scatter64
