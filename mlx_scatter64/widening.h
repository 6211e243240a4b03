// Updates are normally cast to the operand's dtype by a node of their own. A
// sum or a product of narrower updates skips that node, and the backend widens
// each update as it reads it. So the wide copy is never made.

#pragma once

#include "mlx_scatter64/backend/common/encoding.h"

namespace mlx_scatter64 {

inline bool widens_on_read(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec) {
  auto& updates = inputs[kUpdates];
  auto dtype = spec.value_dtype(inputs[kOperand]);
  auto encoding = encoding_of(dtype);
  bool is_wider = dtype.size() > updates.itemsize() && dtype.size() >= 4 &&
      dtype != mx::complex64 &&
      (is_float(encoding) || !is_float(encoding_of(updates.dtype())));
  // Deterministic float arithmetic cannot widen, and nor can the GPU's float64
  // products.
  bool backend_can_widen =
      (spec.kind == CallKind::Scatter || spec.kind == CallKind::FloatMean) &&
      !spec.is_deterministic(encoding) &&
      (spec.reduction == Reduction::Add ||
       (spec.reduction == Reduction::Multiply && !spec.is_float64_bits));
  // In any other call, a copy of the updates is no larger than the result.
  bool may_be_large = updates.size() > 1 && spec.index.array_count() > 0 &&
      !spec.options.promises_distinct_slots();
  return is_wider && backend_can_widen && may_be_large;
}

} // namespace mlx_scatter64
