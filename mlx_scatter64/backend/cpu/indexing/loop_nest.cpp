#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"

#include "mlx/backend/cpu/encoder.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/cpu/runtime/vectors.h"

namespace mlx_scatter64::cpu {

namespace {

using tuning::kBlock;

// Whether only the last mask varies along the last dimension, and that is worth
// taking as a row.
bool has_masked_rows(const Layout& layout) {
  if (layout.dims.empty() || layout.axes.empty() ||
      !layout.axes.back().is_mask()) {
    return false;
  }
  auto row = layout.dims.back();
  return std::exchange(row.index_strides.back(), 0) == 1 &&
      row.keeps_indices() && row.size >= tuning::kMaskedRow;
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

LoopNest::LoopNest(Layout layout, const Arrays& inputs, RowMasks masks)
    : layout_(std::move(layout)),
      start_{
          .slot = layout_.origin,
          .index = mx::Strides(layout_.axes.size(), 0)},
      array_count_(
          std::ranges::count(layout_.axes, false, &IndexedAxis::is_mask)),
      has_row_mask_(masks == RowMasks::Keep && has_masked_rows(layout_)) {
  auto& dims = layout_.dims;
  Dim single{.index_strides = start_.index};
  if (dims.empty() || !(dims.back().keeps_indices() || has_row_mask_)) {
    dims.push_back(single);
  }
  if (dims.size() == 1) {
    dims.insert(dims.begin(), single);
  }
  for (size_t k = 0; k < layout_.axes.size(); ++k) {
    indices_.push_back(data_of(inputs[kFirstIndex + k]));
  }
}

LoopNest LoopNest::slice(size_t dimension, int64_t number, int64_t count)
    const {
  LoopNest piece = *this;
  auto& dim = piece.layout_.dims[dimension];
  auto begin = dim.size * number / count;
  piece.start_.advance(dim, begin);
  piece.first_column_ += &dim == &piece.row() ? begin : 0;
  dim.size = dim.size * (number + 1) / count - begin;
  return piece;
}

LoopNest LoopNest::by_element() const {
  LoopNest nest = *this;
  nest.layout_.dims.push_back(
      {.index_strides = mx::Strides(start_.index.size(), 0)});
  return nest;
}

void LoopNest::for_each_tile(
    int64_t most,
    const std::function<void(const LoopNest&, int64_t)>& visit) const {
  auto width = std::min(row().size, most);
  auto height = most / width;
  LoopNest tile = *this;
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

void LoopNest::for_each_line(
    const std::function<void(const Cursor&)>& visit) const {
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

void LoopNest::for_each_block(
    const std::function<void(const Block&)>& visit,
    const Shortcut& shortcut) const {
  alignas(kVectorBytes) int64_t slots[kBlock];
  bool has_masks = array_count_ + has_row_mask_ < layout_.axes.size();
  // The blocks to go before vectors are tried. An index out of range is seldom
  // alone, so after one they wait.
  int64_t wait = kHasVectors && dim().size >= tuning::kGroup ? 0 : INT64_MAX;
  auto take_block = [&](const Cursor& at, int64_t count) {
    bool is_in_range = wait == 0 && resolve_in_range(at, slots, count);
    if (!is_in_range) {
      resolve_any(at, slots, count);
      wait = wait == 0 ? tuning::kScalarBlocks : wait - 1;
    }
    if (has_masks) {
      apply_masks(at, slots, count);
    }
    visit({at, slots, count, is_in_range && !has_masks});
    return count;
  };
  for_each_line([&](Cursor at) {
    auto left = dim().size;
    auto advance = [&](int64_t steps) {
      at.advance(dim(), steps);
      left -= steps;
    };
    while (left > 0) {
      if (wait == 0 && shortcut) {
        advance(shortcut(at, left));
      }
      if (left > 0) {
        advance(take_block(at, std::min(kBlock, left)));
      }
    }
  });
}

size_t LoopNest::flat_index_bytes() const {
  auto& axes = layout_.axes;
  bool is_flat = kHasVectors && axes.size() - has_row_mask_ == 1 &&
      axes[0].dtype.size() >= 4 && dim().slot_stride == 0 &&
      dim().index_strides[0] == 1;
  return is_flat ? axes[0].dtype.size() : 0;
}

void LoopNest::for_each_target(const TargetVisitor& visit, SlotRange range)
    const {
  TargetQueue queue(*this, range, visit);
  for_each_block([&](const Block& block) { queue.append(block); });
  queue.flush();
}

std::vector<int64_t> LoopNest::sample() const {
  using tuning::kSampledStretches;
  auto length = std::min(tuning::kSampledSteps, dim().size);
  std::vector<int64_t> slots(kSampledStretches * length);
  for (int64_t n = 0; n < kSampledStretches; ++n) {
    auto at = start_;
    for (auto& side : std::span(layout_.dims).first(layout_.dims.size() - 1)) {
      auto room = side.size - (&side == &dim() ? length : 1);
      at.advance(side, room * n / (kSampledStretches - 1));
    }
    resolve_any(at, &slots[n * length], length);
    apply_masks(at, &slots[n * length], length);
  }
  std::erase(slots, kDropped);
  std::sort(slots.begin(), slots.end());
  return slots;
}

void TargetQueue::append(const Block& block) {
  // It writes a target for every step, but moves on only from those that are
  // kept. So there is no branch to mispredict.
  auto* next = targets_ + size_;
  auto range = range_;
  auto update = block.at.update, stride = update_stride_;
  for (auto slot : std::span(block.slots, block.count)) {
    *next = {std::exchange(update, update + stride), slot};
    next += range.owns(slot);
  }
  size_ = next - targets_;
  if (size_ >= kBlock) {
    flush();
  }
}

void TargetQueue::flush() {
  if (size_ > 0) {
    visit_({targets_, std::exchange(size_, 0)});
  }
}

LoopNest
scatter_nest(Layout layout, const Arrays& inputs, const CallSpec& spec) {
  // If the index is broadcast along the last dimension, every step along it
  // updates the same slot. A further dimension of size 1 keeps the loop nest
  // from taking that for a row.
  if (!layout.dims.empty() && layout.dims.back().slot_stride == 0) {
    layout.dims.push_back(
        {.index_strides = mx::Strides(layout.axes.size(), 0)});
  }
  bool is_ordered =
      depends_on_order(spec.reduction, encoding_of(inputs[kOperand].dtype()));
  return LoopNest(
      std::move(layout), inputs, is_ordered ? RowMasks::Split : RowMasks::Keep);
}

void dispatch(
    mx::Stream stream,
    const Arrays& inputs,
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
