// Evaluates every primitive on the GPU.

#include <algorithm>

#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/metal/encoder.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace {

// `arrays` are the node's inputs, or their copies.
void encode_node(
    Planned& op,
    metal::Plan plan,
    const Arrays& arrays,
    Arrays& outputs) {
  auto& inputs = outputs[0].inputs();
  auto reused = op.sparse_inputs(inputs);
  // A later write would not wait for the pass that copied an input, so MLX must
  // keep its own hold on such an input.
  std::erase_if(
      reused, [&](int n) { return arrays[n].id() != inputs[n].id(); });
  plan.reused_inputs = reused;
  metal::encode(std::move(plan), arrays, outputs, op.stream());
  stand_in_for_inputs(outputs, reused);
  stand_in_for_outputs(outputs, op.in_place_outputs());
}

} // namespace

void Planned::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  auto planned = plan(inputs);
  // This comes first, because copying an input's handle prevents donation.
  int in_place = in_place_outputs();
  for (int n = 0; n < in_place; ++n) {
    auto unit = std::max(planned.input_alignment, outputs[n].itemsize());
    if (!donate_or_allocate(inputs, outputs, n, unit)) {
      auto& in = inputs[n];
      metal::encode(metal::plan_copy(in), {in}, {outputs[n]}, stream());
    }
  }
  auto arrays = inputs;
  for (auto& in : std::span(arrays).subspan(in_place)) {
    if (!in.flags().row_contiguous || !is_aligned(in) ||
        in.offset() % planned.input_alignment != 0) {
      in = metal::contiguous_copy(in, stream());
    }
  }
  for (auto& out : std::span(outputs).subspan(in_place)) {
    allocate_output(out);
  }
  encode_node(*this, std::move(planned), arrays, outputs);
}

void Updating::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  auto& out = outputs[kResult];
  Selection selection(inputs, spec_);
  if (share_if_unchanged(inputs, selection, out)) {
    return;
  }
  // This comes first, because copying the operand's handle prevents donation.
  auto unit = metal::output_unit(out.dtype(), spec_.reduction);
  bool is_donated = donate_or_allocate(inputs, outputs, kOperand, unit);
  for (auto& other : std::span(outputs).subspan(1)) {
    allocate_output(other);
  }
  // The operand is only ever copied, which needs no alignment.
  auto arrays = metal::aligned(inputs, kUpdates, stream());
  auto planned = plan(arrays);
  if (!is_donated) {
    planned = metal::plan_copy(arrays[kOperand], std::move(planned));
  }
  encode_node(*this, std::move(planned), arrays, outputs);
}

void Gather::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  auto& out = outputs[kResult];
  allocate_output(out);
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
  encode_node(*this, plan(arrays), arrays, outputs);
}

void Exponentials::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  for (auto& out : outputs) {
    allocate_output(out);
  }
  auto arrays = metal::aligned(inputs, kUpdates, stream());
  metal::encode(plan(arrays), arrays, outputs, stream());
}

void Guard::eval_gpu(const Arrays& inputs, mx::array& out) {
  if (!share_if_aligned(inputs[0], out)) {
    metal::encode(metal::plan_copy(inputs[0]), inputs, {out}, stream());
  }
}

void Float64Bits::eval_gpu(const Arrays& inputs, mx::array& out) {
  allocate_output(out);
  if (out.size() > 0) {
    auto arrays = metal::aligned(inputs, kOperand, stream());
    metal::encode(metal::plan_widening(arrays[0]), arrays, {out}, stream());
  }
}

} // namespace mlx_scatter64
