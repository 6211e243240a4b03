// What MLX's transforms are doing on this thread. MLX exports no function for
// these questions, so we probe.

#pragma once

#include "mlx/ops.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/** Whether any transform is tracing a function. */
inline bool is_tracing() {
  // Only then does this flag read as true.
  mx::array probe(mx::Shape{}, mx::bool_, nullptr, {});
  probe.set_tracer(true);
  return probe.is_tracer();
}

/** Only there does a broadcast keep the other array as an input. */
inline bool is_shapeless_trace(mx::Stream s) {
  auto probe = mx::broadcast_arrays({mx::array(0), mx::array({0, 0})}, s);
  return probe[0].inputs().size() > 1;
}

} // namespace mlx_scatter64
