// Encodes what the planner decides.

#include <algorithm>
#include <bit>
#include <cctype>

#include "mlx/backend/metal/device.h"
#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace metal {

// The text of kernels/, embedded by the build.
const char* shader_source();

bool is_available() {
  return mx::metal::is_available();
}

size_t max_buffer_bytes() {
  static const auto bytes = std::get<size_t>(
      mx::device_info(mx::Device::gpu).at("max_buffer_length"));
  return bytes;
}

namespace {

// Metal takes threadgroup memory in multiples of this.
constexpr int64_t kThreadgroupMemoryUnit = 16;

// One library for each specialisation, so that only those in use are compiled.
// MLX keys libraries by name alone, across all extensions, hence the prefix.
MTL::ComputePipelineState* get_pipeline(const Kernel& kernel, mx::Device gpu) {
  auto function = kernel.name();
  auto name = "scatter64_" + function;
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !std::isalnum(c); }, '_');
  auto& device = mx::metal::device(gpu);
  auto* library = device.get_library(name, [&] {
    return std::string(shader_source()) + "template [[host_name(\"" + name +
        "\")]] [[kernel]] decltype(" + function + ") " + function + ";\n";
  });
  return device.get_kernel(name, library);
}

// Every pass binds all its buffers anew: MLX places a barrier between two
// dispatches only when a binding shows that one depends on the other.
void encode(
    const Pass& pass,
    std::vector<mx::array>& buffers,
    mx::Stream stream) {
  auto* pipeline = get_pipeline(pass.kernel, stream.device);
  size_t threads = std::bit_floor(
      std::min<size_t>(
          tuning::kThreads, pipeline->maxTotalThreadsPerThreadgroup()));
  auto tiling = tile(pass, threads);

  auto& encoder = mx::metal::get_command_encoder(stream);
  encoder.set_compute_pipeline_state(pipeline);
  encoder.set_output_array(buffers[pass.target], kTargetBinding);
  // An argument that the kernel will not touch repeats another one.
  int scratch = pass.scratch == kNoBuffer ? pass.target : pass.scratch;
  encoder.set_output_array(buffers[scratch], kScratchBinding);
  encoder.set_input_array(buffers[pass.source], kSourceBinding);
  int operand = pass.operand == kNoBuffer ? pass.source : pass.operand;
  encoder.set_input_array(buffers[operand], kOperandBinding);
  auto& axes = pass.layout.axes;
  for (size_t k = 0; k < kMaxIndices; ++k) {
    int input = k < axes.size() ? axes[k].input : pass.source;
    encoder.set_input_array(buffers[input], kIndexBinding + k);
  }
  encoder.set_bytes(pass.operation, kOperationBinding);
  encoder.set_vector_bytes(pass.position_dims, kPositionDimsBinding);
  encoder.set_bytes(tiling.walk, kWalkBinding);
  encoder.set_vector_bytes(tiling.outer_dims, kOuterDimsBinding);

  auto private_bytes = pass.threadgroup_bytes();
  if (private_bytes > 0) {
    auto units = (private_bytes - 1) / kThreadgroupMemoryUnit + 1;
    encoder.set_threadgroup_memory_length(units * kThreadgroupMemoryUnit, 0);
  }
  encoder.dispatch_threadgroups(
      MTL::Size(tiling.grid[0], tiling.grid[1], tiling.grid[2]),
      MTL::Size(threads, 1, 1));
  if (private_bytes > 0) {
    // The length would otherwise stay set for MLX's own kernels.
    encoder.set_threadgroup_memory_length(0, 0);
  }
}

// Command buffers retain nothing, so the encoder keeps it until they finish.
mx::array
temporary(int64_t bytes, mx::Shape shape, mx::Dtype dtype, mx::Stream stream) {
  mx::array result(allocate(bytes), std::move(shape), dtype);
  mx::metal::get_command_encoder(stream).add_temporary(result);
  return result;
}

mx::array contiguous_copy(const mx::array& input, mx::Stream stream) {
  std::vector<mx::array> buffers{
      input, temporary(input.nbytes(), input.shape(), input.dtype(), stream)};
  encode(plan_copy(input), buffers, stream);
  return buffers.back();
}

// A scatter's operand is only ever copied, which needs no alignment.
std::vector<mx::array>
aligned(std::vector<mx::array> inputs, Input first, mx::Stream stream) {
  for (auto& in : std::span(inputs).subspan(first)) {
    if (in.size() > 0 && !is_aligned(in)) {
      in = contiguous_copy(in, stream);
    }
  }
  return inputs;
}

void encode(
    const Plan& plan,
    std::vector<mx::array> buffers,
    const mx::array& out,
    mx::Stream stream) {
  buffers.push_back(out);
  for (auto bytes : plan.scratch_bytes) {
    // The shape only feeds MLX's choice of when to commit.
    int size = std::min<int64_t>(bytes, INT32_MAX);
    buffers.push_back(temporary(bytes, {size}, mx::uint8, stream));
  }
  for (auto& pass : plan.passes) {
    encode(pass, buffers, stream);
  }
}

} // namespace

void build(const Kernel& kernel) {
  get_pipeline(kernel, mx::Device::gpu);
}

} // namespace metal

void Scatter::eval_gpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto& out = outputs[0];
  Selection selection(inputs, spec_);
  if (share_if_unchanged(inputs, selection, out)) {
    return;
  }
  // First, because any copy of the operand's handle rules out donation.
  auto unit = metal::output_unit(out.dtype(), *reduction_);
  bool donated = donate_or_allocate(inputs[kOperand], out, unit);

  auto buffers = metal::aligned(inputs, kUpdates, stream());
  auto plan =
      metal::plan_scatter(buffers, spec_, selection, *reduction_, donated);
  if (spec_.is_atomic) {
    outputs[1].set_data(allocate(outputs[1].nbytes()));
    buffers.push_back(outputs[1]);
  }
  metal::encode(plan, std::move(buffers), out, stream());
}

void Gather::eval_gpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto& out = outputs[0];
  out.set_data(allocate(out.nbytes()));
  if (out.size() == 0) {
    return;
  }
  auto buffers = metal::aligned(inputs, kOperand, stream());
  // To the kernels, a negative row is a dropped one.
  auto& operand = buffers[kOperand];
  auto& strides = operand.strides();
  if (operand.size() > 0 &&
      std::any_of(
          strides.begin(), strides.end(), [](auto s) { return s < 0; })) {
    operand = metal::contiguous_copy(operand, stream());
  }
  auto plan = metal::plan_gather(buffers, spec_);
  metal::encode(plan, std::move(buffers), out, stream());
}

void Float64Bits::eval_gpu(
    const std::vector<mx::array>& inputs,
    mx::array& out) {
  out.set_data(allocate(out.nbytes()));
  if (out.size() > 0) {
    auto buffers = metal::aligned(inputs, kOperand, stream());
    buffers.push_back(out);
    metal::encode(metal::plan_widening(buffers[0]), buffers, stream());
  }
}

} // namespace mlx_scatter64
