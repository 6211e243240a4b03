// A loop nest goes through a layout in row-major order, and turns its indices
// into slots.
//
// It sees the layout as *lines* along its last dimension but one. Each *step*
// of a line has one index on each axis, and updates one *row* along the last
// dimension. To *resolve* a step is to find its row's first slot. A *row mask*
// is a mask that varies along the rows.

#pragma once

#include <functional>
#include <optional>

#include "mlx_scatter64/backend/common/layout.h"
#include "mlx_scatter64/backend/cpu/indexing/indices.h"
#include "mlx_scatter64/backend/cpu/runtime/tuning.h"

namespace mlx_scatter64::cpu {

/** A point in a layout, as its offset into each array. */
struct Cursor {
  int64_t update = 0;
  int64_t slot = 0;
  int64_t position = 0;
  mx::Strides index;

  void advance(const Dim& dim, int64_t steps);
};

/** Where an update, or a row of them, comes from and goes. */
struct Target {
  int64_t update;
  int64_t slot;
};

/** The slots of `count` steps, from `at` on. */
struct Block {
  const Cursor& at;
  const int64_t* slots;
  int64_t count;
  /** If true, no slot is kDropped. If false, one may be. */
  bool drops_none;
};

/** A range of slots. By default it has every one, but not kDropped. */
struct SlotRange {
  int64_t begin = 0;
  int64_t end = INT64_MAX;

  bool owns(int64_t slot) const {
    return uint64_t(slot) - uint64_t(begin) < uint64_t(end - begin);
  }

  bool operator==(const SlotRange&) const = default;
};

/** What a loop nest does if its last mask is a row mask. */
enum class RowMasks {
  /** It takes each element as a row by itself. */
  Split,
  /** It keeps long rows whole, and leaves the mask to whoever visits them. */
  Keep,
};

using TargetVisitor = std::function<void(std::span<const Target>)>;

/** It holds raw pointers, as MLX keeps the arrays until the task has run. */
class LoopNest {
 public:
  /**
   * Deals with some of the `left` steps of a line from `at` on, without having
   * them resolved, and returns how many.
   */
  using Shortcut = std::function<int64_t(const Cursor& at, int64_t left)>;

  LoopNest(
      Layout layout,
      const Arrays& inputs,
      RowMasks masks = RowMasks::Split);

  /** Piece `number` of `count` along one of the layout's dimensions. */
  LoopNest slice(size_t dimension, int64_t number, int64_t count) const;

  /** The same loop nest, with each element as a row by itself. */
  LoopNest by_element() const;

  /**
   * Cuts the loop nest into tiles of at most `most` updates, and visits them in
   * order. A tile has one line, and expects its updates packed from offset 0.
   * In this loop nest they begin at `first_update`.
   */
  void for_each_tile(
      int64_t most,
      const std::function<void(const LoopNest& tile, int64_t first_update)>&
          visit) const;

  void for_each_line(const std::function<void(const Cursor&)>& visit) const;
  /** Before a block, any `shortcut` may get a turn. */
  void for_each_block(
      const std::function<void(const Block&)>& visit,
      const Shortcut& shortcut = nullptr) const;
  /** Leaves out the steps that are dropped, or begin outside `range`. */
  void for_each_target(const TargetVisitor& visit, SlotRange range = {}) const;

  /** The slot of one step, or kDropped. */
  int64_t slot_at(const Cursor& at) const {
    int64_t slot;
    resolve_any(at, &slot, 1);
    apply_masks(at, &slot, 1);
    return slot;
  }

  /** The slots of a few short stretches from all over the nest, in order. */
  std::vector<int64_t> sample() const;

  template <typename Index>
  Strided<Index> indices(size_t axis, const Cursor& at) const {
    return {indices_[axis], at.index[axis], dim().index_strides[axis]};
  }

  /**
   * A loop nest is *flat* if a vector loop can read its indices as they are:
   * one array of 32 or 64 bits, adjacent along `dim()`. Gives their width, or
   * else 0.
   */
  size_t flat_index_bytes() const;

  /** How far a step along an indexed axis moves a slot. */
  int64_t axis_stride(size_t axis) const {
    return layout_.axes[axis].row_stride * layout_.row_pitch;
  }

  /** Whether it has left a mask to its visitors. See RowMasks. */
  bool has_row_mask() const {
    return has_row_mask_;
  }

  Grid<uint8_t> row_mask(const Cursor& at) const {
    return {indices<uint8_t>(indices_.size() - 1, at), 1};
  }

  /** Its last two dimensions are `dim()` and `row()`. */
  const Layout& layout() const {
    return layout_;
  }

  const Dim& dim() const {
    return layout_.dims.end()[-2];
  }

  /** Of size 1, unless the last dimension keeps the indices. */
  const Dim& row() const {
    return layout_.dims.back();
  }

  const Cursor& start() const {
    return start_;
  }

  /** Where `row()` begins in the whole row, if this loop nest is cut from
   * another. */
  int64_t first_column() const {
    return first_column_;
  }

  int64_t step_count() const {
    return layout_.update_count() / row().size;
  }

 private:
  // These are in resolve.cpp.
  /** For the indices that stay the same along a line. Empty if one drops. */
  std::optional<int64_t> apply_fixed_axes(const Cursor& at) const;
  /** It uses vectors, and gives up with false. */
  bool resolve_in_range(const Cursor& at, int64_t* slots, int64_t count) const;
  void resolve_any(const Cursor& at, int64_t* slots, int64_t count) const;
  void apply_masks(const Cursor& at, int64_t* slots, int64_t count) const;

  Layout layout_;
  Cursor start_;
  int64_t first_column_ = 0;
  /** The axes that are not masks, which come first. */
  size_t array_count_;
  bool has_row_mask_ = false;
  std::vector<const std::byte*> indices_;
};

/** The rows of a line's updates, from the one at offset `first` on. */
template <typename T>
Grid<T> updates_of(const LoopNest& nest, const std::byte* data, int64_t first) {
  return {{data, first, nest.dim().update_stride}, nest.row().update_stride};
}

/** Collects the steps of blocks, until there are enough to prefetch among. */
class TargetQueue {
 public:
  /** The most that it passes to its visitor at a time. */
  static constexpr int64_t kCapacity = 2 * tuning::kBlock;

  TargetQueue(const LoopNest& nest, SlotRange range, TargetVisitor visit)
      : update_stride_(nest.dim().update_stride),
        range_(range),
        visit_(std::move(visit)) {}

  /** Leaves out the steps that are dropped, or begin outside the range. */
  void append(const Block& block);
  void flush();

 private:
  int64_t update_stride_;
  SlotRange range_;
  TargetVisitor visit_;
  size_t size_ = 0;
  Target targets_[kCapacity];
};

/**
 * A loop nest in which no row has the same slot twice. If the order of updates
 * does not matter it may have a row mask, as the identity can replace an
 * update.
 */
LoopNest
scatter_nest(Layout layout, const Arrays& inputs, const CallSpec& spec);

/** Runs `task` on the stream's queue, once `out` has its buffer. */
void dispatch(
    mx::Stream stream,
    const Arrays& inputs,
    mx::array& out,
    std::function<void()> task);

} // namespace mlx_scatter64::cpu
