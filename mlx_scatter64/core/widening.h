// Updates are normally cast to the operand's dtype by a node of their own. A
// sum or a product of narrower updates skips that node, and the backend widens
// each update as it reads it. So the wide copy is never made.

#pragma once

#include "mlx/stream.h"
#include "mlx_scatter64/backend/common/encoding.h"

namespace mlx_scatter64 {

inline bool
widens_on_read(const Arrays& inputs, const CallSpec& spec, mx::Stream s) {
  auto& updates = inputs[kUpdates];
  auto dtype = spec.value_dtype(inputs[kOperand]);
  auto encoding = encoding_of(dtype);
  bool is_wider = dtype.size() > updates.itemsize() && dtype.size() >= 4 &&
      dtype != mx::complex64 &&
      (is_float(encoding) || !is_float(encoding_of(updates.dtype())));
  // Deterministic float arithmetic cannot widen, and nor can the GPU's float64
  // products.
  bool is_emulated = dtype == mx::float64 && s.device == mx::Device::gpu;
  bool backend_can_widen = !spec.is_deterministic(encoding) &&
      (spec.reduction == Reduction::Add ||
       (spec.reduction == Reduction::Multiply && !is_emulated));
  // In any other call, a copy of the updates is no larger than the result.
  bool may_be_large = updates.size() > 1 && spec.index.array_count() > 0 &&
      !spec.options.promises_distinct_slots();
  return is_wider && backend_can_widen && may_be_large;
}

} // namespace mlx_scatter64
