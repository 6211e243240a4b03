#include "mlx_scatter64/backend/cpu/job.h"

#include "mlx/backend/cpu/encoder.h"
#include "mlx/dtype_utils.h"

namespace mlx_scatter64::cpu {

namespace {

// Slots resolved at a time: few enough to stay in the first-level cache.
constexpr int64_t kBlock = 1024;

} // namespace

void Cursor::advance(const Dim& dim, int64_t steps) {
  update += steps * dim.update_stride;
  slot += steps * dim.slot_stride;
  for (size_t k = 0; k < index.size(); ++k) {
    index[k] += steps * dim.index_strides[k];
  }
}

Job::Job(Layout whole, const std::vector<mx::array>& inputs)
    : layout(std::move(whole)) {
  if (!layout.dims.empty() && layout.dims.back().keeps_indices()) {
    row = layout.pop_dim();
  }
  dim = layout.pop_dim();
  for (auto& axis : layout.axes) {
    indices_.push_back(inputs[axis.input].data<std::byte>());
  }
}

void Job::for_each_run(const std::function<void(const Cursor&)>& visit) const {
  auto& dims = layout.dims;
  Cursor at{.slot = layout.origin, .index = mx::Strides(layout.axes.size(), 0)};
  mx::Strides point(dims.size(), 0);
  for (int64_t left = layout.update_count(); left > 0; --left) {
    visit(at);
    for (int d = std::ssize(dims) - 1; d >= 0; --d) {
      if (++point[d] < dims[d].size) {
        at.advance(dims[d], 1);
        break;
      }
      point[d] = 0;
      at.advance(dims[d], 1 - dims[d].size);
    }
  }
}

void Job::for_each_block(const BlockVisitor& visit) const {
  int64_t slots[kBlock];
  for_each_run([&](Cursor at) {
    for (int64_t left = dim.size; left > 0; left -= kBlock) {
      auto count = std::min(kBlock, left);
      resolve(at, slots, count);
      visit(at, slots, count);
      at.advance(dim, count);
    }
  });
}

void Job::resolve(const Cursor& at, int64_t* slots, int64_t count) const {
  for (int64_t i = 0; i < count; ++i) {
    slots[i] = at.slot + i * dim.slot_stride;
  }
  for (size_t k = 0; k < layout.axes.size(); ++k) {
    auto& axis = layout.axes[k];
    if (axis.is_mask()) {
      apply_mask(slots, count, indices<uint8_t>(k, at));
      continue;
    }
    mx::dispatch_int_types(axis.dtype, "[Scatter64]", [&](auto tag) {
      auto run = indices<MLX_GET_TYPE(tag)>(k, at);
      auto stride = axis.row_stride * layout.row_pitch;
      apply_axis(slots, count, run, axis.size, stride, layout.mode);
    });
  }
}

void dispatch(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    mx::array& out,
    std::function<void()> task) {
  auto& encoder = mx::cpu::get_command_encoder(stream);
  for (auto& in : inputs) {
    encoder.set_input_array(in);
  }
  encoder.set_output_array(out);
  encoder.dispatch(std::move(task));
}

} // namespace mlx_scatter64::cpu
