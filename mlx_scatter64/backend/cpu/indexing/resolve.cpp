// Turns the indices and masks of a block of a loop nest's steps into slots.

#include "mlx/dtype_utils.h"
#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"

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

// For adjacent indices, in vectors. Each slot becomes `moved(slot, offset)`.
// Returns false if an index is negative or too great, and the slots then mean
// nothing.
template <typename Index>
bool apply_axis_in_range(
    int64_t* __restrict slots,
    int64_t count,
    const std::byte* data,
    int64_t size,
    uint32_t stride,
    auto moved) {
  Strided<Index> indices(data, 0, 1);
  prefetch_adjacent<Index, false>(data, kBlock, count);
  uint64_t signs = 0, last = size - 1;
  for (int64_t i = 0; i < count; ++i) {
    uint64_t index = indices[i];
    signs |= index | (last - index);
    // Neither NEON nor AVX2 has a 64-bit multiply.
    slots[i] = moved(slots[i], uint32_t(index) * stride);
  }
  return int64_t(signs) >= 0;
}

// In arithmetic, as a branch on a mask cannot be predicted.
void apply_mask(int64_t* slots, int64_t count, Strided<uint8_t> mask) {
  for_each_element(mask, count, [slots](int64_t i, uint8_t is_kept) {
    slots[i] ^= (slots[i] ^ kDropped) & -int64_t{is_kept == 0};
  });
}

} // namespace

void LoopNest::apply_masks(const Cursor& at, int64_t* slots, int64_t count)
    const {
  for (auto k = array_count_; k < layout_.axes.size() - has_row_mask_; ++k) {
    apply_mask(slots, count, indices<uint8_t>(k, at));
  }
}

std::optional<int64_t> LoopNest::apply_fixed_axes(const Cursor& at) const {
  auto slot = at.slot;
  for (size_t k = 0; k < array_count_; ++k) {
    auto& axis = layout_.axes[k];
    int64_t place = 0;
    if (dim().index_strides[k] == 0) {
      mx::dispatch_int_types(axis.dtype, "[Scatter64]", [&](auto tag) {
        auto index = indices<MLX_GET_TYPE(tag)>(k, at)[0];
        place = resolve(index, axis.size, layout_.mode);
      });
    }
    if (place == kDropped) {
      return std::nullopt;
    }
    slot += place * axis_stride(k);
  }
  return slot;
}

bool LoopNest::resolve_in_range(const Cursor& at, int64_t* slots, int64_t count)
    const {
  auto first = apply_fixed_axes(at);
  if (!first) {
    return false;
  }
  auto apply = [&](size_t k, auto moved) {
    auto size = layout_.axes[k].size, stride = axis_stride(k);
    if (dim().index_strides[k] != 1 || stride < 0 ||
        size * stride > UINT32_MAX) {
      return false;
    }
    bool is_in_range = false;
    mx::dispatch_int_types(layout_.axes[k].dtype, "[Scatter64]", [&](auto tag) {
      using Index = MLX_GET_TYPE(tag);
      is_in_range = with_vectors([=, data = indices<Index>(k, at).data] {
        return apply_axis_in_range<Index>(
            slots, count, data, size, stride, moved);
      });
    });
    return is_in_range;
  };
  auto start = [slot = *first](int64_t&, uint32_t offset) {
    return slot + offset;
  };
  auto move = [](int64_t& slot, uint32_t offset) { return slot + offset; };

  // If it can, the first axis that varies starts the slots, which saves a pass.
  size_t k = 0;
  while (k < array_count_ && dim().index_strides[k] == 0) {
    ++k;
  }
  if (auto step = dim().slot_stride; step != 0 || k == array_count_) {
    with_vectors([=, slot = *first] {
      for (int64_t i = 0, next = slot; i < count; ++i, next += step) {
        slots[i] = next;
      }
    });
  } else if (!apply(k++, start)) {
    return false;
  }
  for (; k < array_count_; ++k) {
    if (dim().index_strides[k] != 0 && !apply(k, move)) {
      return false;
    }
  }
  return true;
}

void LoopNest::resolve_any(const Cursor& at, int64_t* slots, int64_t count)
    const {
  auto start = [first = at.slot, step = dim().slot_stride](
                   auto i, auto offset) { return first + i * step + offset; };
  auto move = [slots](auto i, auto offset) {
    return slots[i] == kDropped ? kDropped : slots[i] + offset;
  };
  // A first index array is applied on the way, which saves a pass.
  for (int64_t i = 0; array_count_ == 0 && i < count; ++i) {
    slots[i] = start(i, 0);
  }
  for (size_t k = 0; k < array_count_; ++k) {
    auto& axis = layout_.axes[k];
    mx::dispatch_int_types(axis.dtype, "[Scatter64]", [&](auto tag) {
      auto run = indices<MLX_GET_TYPE(tag)>(k, at);
      auto stride = axis_stride(k);
      auto apply = [&](auto moved) {
        apply_axis(slots, count, run, axis.size, stride, layout_.mode, moved);
      };
      k == 0 ? apply(start) : apply(move);
    });
  }
}

} // namespace mlx_scatter64::cpu
