#include <algorithm>
#include <bit>
#include <span>

#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/metal/encoder.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/backend/metal/shader_source.h"
#include "mlx_scatter64/core/compat.h"

namespace mlx_scatter64::metal {

namespace {

// Metal takes threadgroup memory in multiples of this.
constexpr int64_t kThreadgroupMemoryUnit = 16;

// A library holds one specialisation of a template, so that only those in use
// are compiled, or else the plain kernels of one file. MLX caches libraries by
// name alone, across all extensions, hence the prefix.
MTL::ComputePipelineState* get_pipeline(const Kernel& kernel, mx::Device gpu) {
  auto function = kernel.name();
  bool is_template = function.ends_with('>');
  auto name = "scatter64_" + (is_template ? function : kernel.file());
  std::ranges::replace_if(name, [](char c) { return !std::isalnum(c); }, '_');
  auto& device = mx::metal::device(gpu);
  auto* library = device.get_library(name, [&] {
    auto instance = "template [[host_name(\"" + name +
        "\")]] [[kernel]] decltype(" + function + ") " + function + ";\n";
    return shader_source(kernel.file()) + (is_template ? instance : "");
  });
  return device.get_kernel(is_template ? name : function, library);
}

// The arrays that a plan's Buffers stand for.
struct Bound {
  Arrays inputs;
  Arrays outputs;
  std::vector<int> reused_inputs;
  Arrays scratch;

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

  // Whether one of those passes, or a later call, may write it. Buffers are
  // compared by address, as an input may have donated its memory to an output.
  bool is_written(Buffer buffer, std::span<const Pass> passes) {
    if (buffer.role == Buffer::Role::Input &&
        std::ranges::count(reused_inputs, buffer.number) > 0) {
      return true;
    }
    auto writes_it = [&](const Argument& other) {
      return other.is_written &&
          (*this)[*other.buffer].buffer().ptr() ==
          (*this)[buffer].buffer().ptr();
    };
    return std::ranges::any_of(passes, [&](auto& pass) {
      return std::ranges::any_of(pass.arguments, writes_it);
    });
  }
};

// Every pass binds all its buffers anew: MLX places a barrier between two
// dispatches only when a binding shows that one depends on the other.
void bind_arguments(
    mx::metal::CommandEncoder& encoder,
    const Arguments& arguments,
    int binding,
    std::span<const Pass> later,
    Bound& arrays) {
  for (auto& [buffer, is_written, bytes] : arguments) {
    if (!buffer) {
      encoder.set_bytes(bytes.data(), bytes.size(), binding++);
    } else if (is_written) {
      encoder.set_output_array(arrays[*buffer], binding++, buffer->offset);
    } else {
      encoder.set_input_array(arrays[*buffer], binding++, buffer->offset);
      if (arrays.is_written(*buffer, later)) {
        compat::guard_read(encoder, arrays[*buffer]);
      }
    }
  }
}

void encode_pass(
    Pass& pass,
    std::span<const Pass> later,
    Bound& arrays,
    mx::Stream stream) {
  auto* pipeline = get_pipeline(pass.kernel, stream.device);
  if (!pass.needs_all_threads) {
    pass.threads = std::bit_floor(
        std::min<size_t>(
            pass.threads, pipeline->maxTotalThreadsPerThreadgroup()));
  }
  auto launch = pass.launch();

  auto& encoder = compat::command_encoder(stream);
  encoder.set_compute_pipeline_state(pipeline);
  bind_arguments(encoder, pass.arguments, 0, later, arrays);
  bind_arguments(encoder, launch.arguments, kLaunchBinding, later, arrays);
  auto units = tiles_to_cover(pass.threadgroup_bytes, kThreadgroupMemoryUnit);
  if (units > 0) {
    encoder.set_threadgroup_memory_length(units * kThreadgroupMemoryUnit, 0);
  }
  encoder.dispatch_threadgroups(
      MTL::Size(launch.grid[0], launch.grid[1], launch.grid[2]),
      MTL::Size(pass.threads, 1, 1));
  if (units > 0) {
    // The length would otherwise stay set for MLX's own kernels.
    encoder.set_threadgroup_memory_length(0, 0);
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

void build(const Kernel& kernel) {
  get_pipeline(kernel, mx::Device::gpu);
}

void encode(Plan plan, Arrays inputs, Arrays outputs, mx::Stream stream) {
  Bound arrays{std::move(inputs), std::move(outputs), plan.reused_inputs};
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
  encode(plan_copy(input), {input}, {copy}, stream);
  return copy;
}

Arrays aligned(Arrays inputs, Input first, mx::Stream stream) {
  for (auto& in : std::span(inputs).subspan(first)) {
    if (in.size() > 0 && !is_aligned(in)) {
      in = contiguous_copy(in, stream);
    }
  }
  return inputs;
}

} // namespace mlx_scatter64::metal
