#include "mlx_scatter64/backend/metal/encoder.h"

#include <algorithm>
#include <bit>
#include <span>

#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/metal/pipeline.h"
#include "mlx_scatter64/backend/metal/planner/copy.h"
#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"
#include "mlx_scatter64/compat.h"

namespace mlx_scatter64::metal {

namespace {

// Metal takes threadgroup memory in multiples of this.
constexpr int64_t kThreadgroupMemoryUnit = 16;

constexpr uint32_t kIndexBindings[kMaxIndices] = {
    kIndex0Binding,
    kIndex1Binding,
    kIndex2Binding,
    kIndex3Binding};

// The arrays that a plan's Buffers stand for.
struct Arrays {
  std::vector<mx::array> inputs;
  std::vector<mx::array> outputs;
  std::vector<mx::array> scratch;

  mx::array& operator[](Buffer buffer) {
    switch (buffer.role) {
      case Buffer::Role::Input:
        return inputs[buffer.number];
      case Buffer::Role::Output:
        return outputs[buffer.number];
      case Buffer::Role::Scratch:
        break;
    }
    return scratch[buffer.number];
  }

  // By address, as an input may have donated its memory to an output.
  bool is_written(Buffer buffer, std::span<const Pass> passes) {
    auto is_same = [&](Buffer other) {
      return (*this)[other].buffer().ptr() == (*this)[buffer].buffer().ptr();
    };
    return std::ranges::any_of(passes, [&](auto& pass) {
      return is_same(pass.target) || (pass.scratch && is_same(*pass.scratch));
    });
  }
};

// Every pass binds all its buffers anew: MLX places a barrier between two
// dispatches only when a binding shows that one depends on the other. Metal
// needs every argument bound, so an unused one repeats another.
void bind_arrays(
    mx::metal::CommandEncoder& encoder,
    const Pass& pass,
    std::span<const Pass> later,
    Arrays& arrays) {
  auto bind_input = [&](Buffer buffer, int binding) {
    encoder.set_input_array(arrays[buffer], binding);
    if (arrays.is_written(buffer, later)) {
      compat::guard_read(encoder, arrays[buffer]);
    }
  };
  auto scratch = pass.scratch.value_or(pass.target);
  auto lookup = pass.lookup.value_or(pass.source);
  encoder.set_output_array(arrays[pass.target], kTargetBinding);
  encoder.set_output_array(arrays[scratch], kScratchBinding);
  bind_input(pass.source, kSourceBinding);
  bind_input(lookup, kLookupBinding);
  for (size_t k = 0; k < kMaxIndices; ++k) {
    auto index = k < pass.indices.size() ? pass.indices[k] : pass.source;
    bind_input(index, kIndexBindings[k]);
  }
}

void encode_pass(
    const Pass& pass,
    std::span<const Pass> later,
    Arrays& arrays,
    mx::Stream stream) {
  auto* pipeline = get_pipeline(pass.kernel, stream.device);
  size_t threads = std::bit_floor(
      std::min<size_t>(
          tuning::kThreads, pipeline->maxTotalThreadsPerThreadgroup()));
  auto tiling = tile(pass, threads);

  auto& encoder = compat::command_encoder(stream);
  encoder.set_compute_pipeline_state(pipeline);
  bind_arrays(encoder, pass, later, arrays);
  encoder.set_bytes(pass.operation, kOperationBinding);
  compat::bind_vector(encoder, pass.position_dims, kPositionDimsBinding);
  encoder.set_bytes(tiling.params, kLayoutBinding);
  compat::bind_vector(encoder, tiling.outer_dims, kOuterDimsBinding);

  auto private_bytes = pass.threadgroup_bytes();
  if (private_bytes > 0) {
    auto units = (private_bytes - 1) / kThreadgroupMemoryUnit + 1;
    encoder.set_threadgroup_memory_length(
        units * kThreadgroupMemoryUnit, kPrivateTableBinding);
  }
  encoder.dispatch_threadgroups(
      MTL::Size(tiling.grid[0], tiling.grid[1], tiling.grid[2]),
      MTL::Size(threads, 1, 1));
  if (private_bytes > 0) {
    // The length would otherwise stay set for MLX's own kernels.
    encoder.set_threadgroup_memory_length(0, kPrivateTableBinding);
  }
}

// Command buffers retain nothing, so the encoder keeps this array alive.
mx::array
temporary(int64_t bytes, mx::Shape shape, mx::Dtype dtype, mx::Stream stream) {
  mx::array result(allocate(bytes), std::move(shape), dtype);
  compat::add_temporary(result, stream);
  return result;
}

} // namespace

void encode(
    const Plan& plan,
    std::vector<mx::array> inputs,
    std::vector<mx::array> outputs,
    mx::Stream stream) {
  Arrays arrays{std::move(inputs), std::move(outputs)};
  for (auto bytes : plan.scratch_bytes) {
    // MLX uses the shape only to decide when to commit its command buffer.
    int size = std::min<int64_t>(bytes, INT32_MAX);
    arrays.scratch.push_back(temporary(bytes, {size}, mx::uint8, stream));
  }
  for (std::span rest(plan.passes); !rest.empty(); rest = rest.subspan(1)) {
    encode_pass(rest.front(), rest.subspan(1), arrays, stream);
  }
}

mx::array contiguous_copy(const mx::array& input, mx::Stream stream) {
  auto copy = temporary(input.nbytes(), input.shape(), input.dtype(), stream);
  encode({.passes = {copy_pass(input)}}, {input}, {copy}, stream);
  return copy;
}

std::vector<mx::array>
aligned(std::vector<mx::array> inputs, Input first, mx::Stream stream) {
  for (auto& in : std::span(inputs).subspan(first)) {
    if (in.size() > 0 && !is_aligned(in)) {
      in = contiguous_copy(in, stream);
    }
  }
  return inputs;
}

} // namespace mlx_scatter64::metal
