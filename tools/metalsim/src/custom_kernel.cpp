// Runs mx.fast.metal_kernel. MLX itself checks the call and writes the kernel's
// signature, on Linux too. Only the primitive's eval_gpu is missing there.

#include <cstring>
#include <sstream>

#include "metal_device.h"
#include "mlx/backend/metal/device.h"
#include "mlx/fast_primitives.h"

namespace mx = mlx::core;

namespace metalsim {

namespace {

// On a Mac, MLX's kernels make inputs contiguous and fill outputs. Here the
// host does both. With no strides, `from` is a scalar to fill `to` with.
void copy_into(
    mx::array& to,
    const mx::array& from,
    const mx::Strides& strides) {
  to.set_data(mx::allocator::malloc(to.nbytes()));
  mark_written(to.buffer());
  int64_t bytes = to.itemsize();
  for (int64_t i = 0; i < int64_t(to.size()); ++i) {
    int64_t offset = 0;
    for (int64_t d = std::ssize(strides) - 1, rest = i; d >= 0; --d) {
      offset += rest % to.shape(d) * strides[d];
      rest /= to.shape(d);
    }
    std::memcpy(
        to.data<char>() + i * bytes, from.data<char>() + offset * bytes, bytes);
  }
}

mx::array row_contiguous(const mx::array& a) {
  if (a.flags().row_contiguous) {
    return a;
  }
  run_encoded_work();
  mx::array copy(a.shape(), a.dtype(), nullptr, {});
  copy_into(copy, a, a.strides());
  return copy;
}

} // namespace

void encode_custom_kernel(const mx::array& a, std::vector<mx::array>& outputs) {
  auto& primitive = static_cast<mx::fast::CustomKernel&>(a.primitive());
  auto call = primitive.state();
  auto& name = std::get<0>(call);
  auto& source = std::get<1>(call);
  auto [grid_x, grid_y, grid_z] = std::get<3>(call);
  auto [x, y, z] = std::get<4>(call);
  auto& layout_arguments = std::get<5>(call);
  bool ensure_row_contiguous = std::get<6>(call);
  auto init_value = std::get<7>(call);

  auto inputs = a.inputs();
  for (auto& in : inputs) {
    in = ensure_row_contiguous ? row_contiguous(in) : in;
  }
  for (auto& out : outputs) {
    if (init_value) {
      copy_into(out, mx::array(*init_value, out.dtype()), {});
    } else {
      out.set_data(mx::allocator::malloc(out.nbytes()));
    }
  }

  auto& device = mx::metal::device(primitive.device());
  auto* library = device.get_library(
      name + "_" + std::to_string(std::hash<std::string>{}(source)),
      [&] { return state().preamble + source; });
  auto* pipeline = device.get_kernel(name, library);
  auto limit = pipeline->maxTotalThreadsPerThreadgroup();
  if (size_t(x) * y * z > limit) {
    std::ostringstream text;
    text << "[metalsim] " << name << ": a threadgroup of " << size_t(x) * y * z
         << " threads is over the pipeline's limit of " << limit
         << ". A Mac's can be below 1024 too; --max-threads sets this one.";
    throw std::invalid_argument(text.str());
  }

  auto& encoder = mx::metal::get_command_encoder(primitive.stream());
  encoder.set_compute_pipeline_state(pipeline);
  int index = 0;
  for (size_t i = 0; auto& in : inputs) {
    auto [shape, strides, ndim] = layout_arguments[i++];
    encoder.set_input_array(in, index++);
    encoder.add_temporary(in);
    if (in.ndim() == 0) {
      continue;
    }
    if (shape) {
      encoder.set_vector_bytes(in.shape(), index++);
    }
    if (strides) {
      encoder.set_vector_bytes(in.strides(), index++);
    }
    if (ndim) {
      encoder.set_bytes(int(in.ndim()), index++);
    }
  }
  for (auto& out : outputs) {
    encoder.set_output_array(out, index++);
  }
  encoder.dispatch_threads(
      MTL::Size(grid_x, grid_y, grid_z),
      MTL::Size(std::min(x, grid_x), std::min(y, grid_y), std::min(z, grid_z)));
}

} // namespace metalsim
