#include "mlx_scatter64/backend/cpu/job.h"

#include "mlx/backend/cpu/encoder.h"
#include "mlx/dtype_utils.h"
#include "mlx_scatter64/backend/cpu/loops.h"

namespace mlx_scatter64::cpu {

namespace {

using tuning::kBlock;

// Applies one more axis. Slot i is dropped, or becomes `moved(i, offset)`.
template <typename Index>
void apply_axis(
    int64_t* slots,
    int64_t count,
    Strided<Index> indices,
    int64_t size,
    int64_t stride,
    Mode mode,
    auto moved) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    prefetch<Index, false>(indices.data, (i + kBlock) * indices.stride);
    if (uint64_t place = wrap(indices[i], size); place < uint64_t(size))
        [[likely]] {
      slots[i] = moved(i, int64_t(place) * stride);
    } else if (mode == Mode::Drop) {
      slots[i] = kDropped;
    } else {
      slots[i] = moved(i, resolve(indices[i], size, mode) * stride);
    }
  }
}

// In arithmetic, as a branch on a mask cannot be predicted.
void apply_mask(int64_t* slots, int64_t count, Strided<uint8_t> mask) {
  for (int64_t i = 0; i < count; ++i) {
    slots[i] ^= (slots[i] ^ kDropped) & -int64_t{mask[i] == 0};
  }
}

// It writes a target for every step, but moves on only from those that are
// kept. So there is no branch to mispredict.
[[gnu::noinline]] Target* append_kept(
    Target* next,
    int64_t first_update,
    int64_t update_stride,
    int64_t count,
    SlotRange range,
    auto slot_of) {
  for (int64_t i = 0; i < count; ++i) {
    int64_t slot = slot_of(i);
    *next = {first_update + i * update_stride, slot};
    next += range.owns(slot);
  }
  return next;
}

} // namespace

void Cursor::advance(const Dim& dim, int64_t steps) {
  update += steps * dim.update_stride;
  slot += steps * dim.slot_stride;
  position += steps * dim.position_stride;
  for (size_t k = 0; k < index.size(); ++k) {
    index[k] += steps * dim.index_strides[k];
  }
}

Job::Job(Layout layout)
    : layout_(std::move(layout)),
      start_{
          .slot = layout_.origin,
          .index = mx::Strides(layout_.axes.size(), 0)} {
  auto& dims = layout_.dims;
  Dim single{.index_strides = start_.index};
  if (dims.empty() || !dims.back().keeps_indices()) {
    dims.push_back(single);
  }
  if (dims.size() == 1) {
    dims.insert(dims.begin(), single);
  }
}

Job::Job(Layout layout, const std::vector<mx::array>& inputs)
    : Job(std::move(layout)) {
  for (size_t k = 0; k < layout_.axes.size(); ++k) {
    indices_.push_back(inputs[kFirstIndex + k].data<std::byte>());
  }
}

Job Job::slice(size_t dimension, int64_t number, int64_t count) const {
  Job piece = *this;
  auto& dim = piece.layout_.dims[dimension];
  auto begin = dim.size * number / count;
  piece.start_.advance(dim, begin);
  piece.first_column_ += &dim == &piece.row() ? begin : 0;
  dim.size = dim.size * (number + 1) / count - begin;
  return piece;
}

void Job::for_each_tile(
    int64_t most,
    const std::function<void(const Job&, int64_t)>& visit) const {
  auto width = std::min(row().size, most);
  auto height = most / width;
  Job tile = *this;
  tile.layout_.dims = {dim(), row()};
  auto& steps = tile.layout_.dims[0];
  auto& columns = tile.layout_.dims[1];
  columns.update_stride = 1;
  for_each_line([&](const Cursor& line) {
    for (int64_t top = 0; top < dim().size; top += height) {
      for (int64_t left = 0; left < row().size; left += width) {
        steps.size = std::min(height, dim().size - top);
        steps.update_stride = columns.size = std::min(width, row().size - left);
        tile.first_column_ = first_column_ + left;
        tile.start_ = line;
        tile.start_.advance(dim(), top);
        tile.start_.advance(row(), left);
        visit(tile, std::exchange(tile.start_.update, 0));
      }
    }
  });
}

void Job::for_each_line(const std::function<void(const Cursor&)>& visit) const {
  auto dims = std::span(layout_.dims).first(layout_.dims.size() - 2);
  auto at = start_;
  mx::Strides point(dims.size(), 0);
  for (int64_t left = step_count() / dim().size; left > 0; --left) {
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

void Job::for_each_stretch(
    const std::function<void(const Cursor&, int64_t)>& visit) const {
  for_each_line([&](Cursor at) {
    for (int64_t left = dim().size; left > 0; left -= kBlock) {
      auto count = std::min(kBlock, left);
      visit(at, count);
      at.advance(dim(), count);
    }
  });
}

void Job::for_each_block(const BlockVisitor& visit) const {
  int64_t slots[kBlock];
  for_each_stretch([&](auto& at, auto count) {
    resolve(at, layout_.axes.size(), slots, count);
    visit(at, slots, count);
  });
}

void Job::for_each_target(
    const std::function<void(std::span<const Target>)>& visit,
    SlotRange range) const {
  Target targets[kMostTargets];
  auto* end = targets;
  for_each_stretch([&](auto& at, auto count) {
    end = select(at, count, range, end);
    if (end - targets >= kBlock) {
      visit({targets, std::exchange(end, targets)});
    }
  });
  visit({targets, end});
}

std::vector<int64_t> Job::sample() const {
  using tuning::kSampledStretches;
  auto length = std::min(tuning::kSampledSteps, dim().size);
  std::vector<int64_t> slots(kSampledStretches * length);
  for (int64_t n = 0; n < kSampledStretches; ++n) {
    auto at = start_;
    for (auto& side : std::span(layout_.dims).first(layout_.dims.size() - 1)) {
      auto room = side.size - (&side == &dim() ? length : 1);
      at.advance(side, room * n / (kSampledStretches - 1));
    }
    resolve(at, layout_.axes.size(), &slots[n * length], length);
  }
  std::erase(slots, kDropped);
  std::sort(slots.begin(), slots.end());
  return slots;
}

Target* Job::select(
    const Cursor& at,
    int64_t count,
    SlotRange range,
    Target* next) const {
  auto append = [&](auto slot_of) {
    next = append_kept(
        next, at.update, dim().update_stride, count, range, slot_of);
  };
  auto& axes = layout_.axes;
  int64_t slots[kBlock];
  if (axes.empty() || axes.back().is_mask()) {
    resolve(at, axes.size(), slots, count);
    append([&](int64_t i) { return slots[i]; });
    return next;
  }
  // The last index is applied on the way, which saves a pass.
  resolve(at, axes.size() - 1, slots, count);
  mx::dispatch_int_types(axes.back().dtype, "[Scatter64]", [&](auto tag) {
    append([&slots,
            run = indices<MLX_GET_TYPE(tag)>(axes.size() - 1, at),
            size = axes.back().size,
            stride = axes.back().row_stride * layout_.row_pitch,
            mode = layout_.mode](int64_t i) {
      auto place = cpu::resolve(run[i], size, mode);
      return place == kDropped ? kDropped : slots[i] + place * stride;
    });
  });
  return next;
}

void Job::resolve(
    const Cursor& at,
    size_t axis_count,
    int64_t* slots,
    int64_t count) const {
  auto& axes = layout_.axes;
  auto start = [first = at.slot, step = dim().slot_stride](
                   auto i, auto offset) { return first + i * step + offset; };
  auto move = [slots](auto i, auto offset) {
    return slots[i] == kDropped ? kDropped : slots[i] + offset;
  };
  // A first index array is applied on the way, which saves a pass.
  if (axis_count == 0 || axes[0].is_mask()) {
    for (int64_t i = 0; i < count; ++i) {
      slots[i] = start(i, 0);
    }
  }
  for (size_t k = 0; k < axis_count; ++k) {
    auto& axis = axes[k];
    if (axis.is_mask()) {
      apply_mask(slots, count, indices<uint8_t>(k, at));
      continue;
    }
    mx::dispatch_int_types(axis.dtype, "[Scatter64]", [&](auto tag) {
      auto run = indices<MLX_GET_TYPE(tag)>(k, at);
      auto stride = axis.row_stride * layout_.row_pitch;
      auto apply = [&](auto moved) {
        apply_axis(slots, count, run, axis.size, stride, layout_.mode, moved);
      };
      k == 0 ? apply(start) : apply(move);
    });
  }
}

Job scatter_job(Layout layout, const std::vector<mx::array>& inputs) {
  // If the index is broadcast along the last dimension, every step along it
  // updates the same slot. A further dimension of size 1 keeps the job from
  // taking that for a row.
  if (!layout.dims.empty() && layout.dims.back().slot_stride == 0) {
    layout.dims.push_back(
        {.index_strides = mx::Strides(layout.axes.size(), 0)});
  }
  return Job(std::move(layout), inputs);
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
