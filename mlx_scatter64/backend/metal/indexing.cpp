// Evaluates Scatter, Gather and Guard on the GPU.

#include <algorithm>

#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/metal/encoder.h"
#include "mlx_scatter64/backend/metal/planner/copy.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/guard.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

void Scatter::eval_gpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto& out = outputs[kResult];
  Selection selection(inputs, spec_);
  if (share_if_unchanged(inputs, selection, out)) {
    return;
  }
  // This comes first, because copying the operand's handle prevents donation.
  auto unit = metal::output_unit(out.dtype(), spec_.reduction);
  auto operand = donate_or_allocate(inputs[kOperand], out, unit)
      ? metal::OperandIs::Donated
      : metal::OperandIs::ToBeCopied;
  if (spec_.returns_old_values()) {
    outputs[kOldValues].set_data(allocate(outputs[kOldValues].nbytes()));
  }
  // The operand is only ever copied, which needs no alignment.
  auto arrays = metal::aligned(inputs, kUpdates, stream());
  auto plan = metal::plan_scatter(arrays, spec_, selection, operand, request_);
  metal::encode(plan, std::move(arrays), outputs, stream());
}

void Gather::eval_gpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto& out = outputs[kResult];
  out.set_data(allocate(out.nbytes()));
  if (out.size() == 0) {
    return;
  }
  auto arrays = metal::aligned(inputs, kOperand, stream());
  // A negative stride would make rows negative, which the kernels would drop.
  auto& operand = arrays[kOperand];
  if (operand.size() > 0 &&
      std::ranges::any_of(operand.strides(), [](auto s) { return s < 0; })) {
    operand = metal::contiguous_copy(operand, stream());
  }
  auto plan = metal::plan_gather(arrays, spec_);
  metal::encode(plan, std::move(arrays), outputs, stream());
}

void Guard::eval_gpu(const Arrays& inputs, mx::array& out) {
  if (!share_if_aligned(inputs[0], out)) {
    metal::Plan plan{.passes = {metal::copy_pass(inputs[0])}};
    metal::encode(plan, inputs, {out}, stream());
  }
}

} // namespace mlx_scatter64
