// A layout reduces an index and the strides of a call's arrays to a few
// numbers. Both backends run from it, and nothing is expanded to broadcast.

#pragma once

#include <functional>
#include <vector>

#include "mlx_scatter64/core/selection.h"

namespace mlx_scatter64 {

/** A dimension of the selection, and how far one step along it moves things. */
struct Dim {
  int64_t size = 1;
  int64_t update_stride = 0;
  int64_t slot_stride = 0;
  /**
   * Positions number, in row-major order, the broadcast indices of a scatter or
   * the whole selection of a gather.
   */
  int64_t position_stride = 0;
  /** One for each indexed axis. */
  mx::Strides index_strides;

  bool is_indexed() const {
    return position_stride != 0;
  }

  /** Whether a step along it leaves every index and mask as it was. */
  bool keeps_indices() const {
    return std::all_of(
        index_strides.begin(), index_strides.end(), std::logical_not{});
  }
};

/**
 * An axis of the operand with an index array. A mask counts as one too: it
 * moves to no other slot, and drops an update where it is false.
 */
struct IndexedAxis {
  mx::Dtype dtype;
  int64_t size;
  int64_t row_stride;

  bool is_mask() const {
    return dtype == mx::bool_;
  }
};

/**
 * Where each update of a scatter comes from and goes, in elements. At the
 * point p of `dims`:
 *
 *   row  = sum over axes of index * row_stride
 *   slot = origin + row * row_pitch + sum over dims of p * slot_stride
 *
 * So a row is everything that one tuple of indices selects. `dims` is in
 * row-major order, has no dimension of size 1, and is merged where it can be.
 */
struct Layout {
  std::vector<Dim> dims;
  /** In the order of the call's inputs, so masks come last. */
  std::vector<IndexedAxis> axes;
  int64_t origin = 0;
  int64_t row_pitch = 1;
  Mode mode = Mode::Drop;
  bool is_sorted = false;

  int64_t update_count() const;
  /** The most updates that one slot could get, whatever the indices are. */
  int64_t most_updates_of_a_slot() const;
  /** One more than the highest row. */
  int64_t row_count() const;
  /**
   * Whether one position may update only part of a row, because of a mask that
   * varies within the row or a paired axis.
   */
  bool splits_rows() const;
  /** Removes the last dimension, or returns one of size 1 if none is left. */
  Dim pop_dim();
};

/** The layout of a scatter into a row-contiguous copy of the operand. */
Layout scatter_layout(
    const Arrays& inputs,
    const CallSpec& spec,
    const Selection& selection);

/** The layout of a gather, whose slots are where the operand has them. */
Layout gather_layout(const Arrays& inputs, const CallSpec& spec);

/** A scatter with no indices, from a strided array to a row-contiguous one. */
Layout copy_layout(const mx::Shape& shape, const mx::Strides& strides);

/** Visits each position of `layout` once, with its row as the slot. */
Layout rows_layout(Layout layout);

/** Visits each position of `layout` once, with its first update and no slot. */
Layout positions_layout(const Layout& layout);

/** The same scatter, with a position for each update. */
Layout numbered_layout(Layout layout);

/** The same scatter, in elements of half the size. */
Layout halves_layout(Layout layout);

/**
 * Visits each slot of row 0 `count` times. The low `column_bits` bits of the
 * position are the slot's column in the row, and the rest number the visit.
 */
Layout windows_layout(const Layout& layout, int64_t count, int column_bits);

} // namespace mlx_scatter64
