// A job goes through a layout in row-major order, and turns its indices into
// slots.

#pragma once

#include <functional>

#include "mlx_scatter64/backend/common/layout.h"
#include "mlx_scatter64/backend/cpu/indices.h"
#include "mlx_scatter64/backend/cpu/tuning.h"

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

/** A range of slots. By default it has every one, but not kDropped. */
struct SlotRange {
  int64_t begin = 0;
  int64_t end = INT64_MAX;

  bool owns(int64_t slot) const {
    return uint64_t(slot) - uint64_t(begin) < uint64_t(end - begin);
  }

  bool operator==(const SlotRange&) const = default;
};

/**
 * A job sees its layout as lines along `dim()`, and each step of a line updates
 * one whole `row()`. It holds raw pointers, since MLX keeps the arrays alive
 * until the task has run.
 */
class Job {
 public:
  /** The most that for_each_target() passes at a time. */
  static constexpr int64_t kMostTargets = 2 * tuning::kBlock;

  /** The slots of `count` steps, from `at` on. */
  using BlockVisitor = std::function<
      void(const Cursor& at, const int64_t* slots, int64_t count)>;

  /** Without its index arrays, a job can be measured but not visited. */
  explicit Job(Layout layout);
  Job(Layout layout, const std::vector<mx::array>& inputs);

  /** Piece `number` of `count` along one of the layout's dimensions. */
  Job slice(size_t dimension, int64_t number, int64_t count) const;

  /**
   * Cuts the job into tiles of at most `most` updates, and visits them in
   * order. A tile has one line, and expects its updates packed from offset 0.
   * In this job they begin at `first_update`.
   */
  void for_each_tile(
      int64_t most,
      const std::function<void(const Job& tile, int64_t first_update)>& visit)
      const;

  void for_each_line(const std::function<void(const Cursor&)>& visit) const;
  void for_each_block(const BlockVisitor& visit) const;
  /** Leaves out the steps that are dropped, or begin outside `range`. */
  void for_each_target(
      const std::function<void(std::span<const Target>)>& visit,
      SlotRange range = {}) const;

  /** The slots of a few short stretches from all over the job, in order. */
  std::vector<int64_t> sample() const;

  template <typename Index>
  Strided<Index> indices(size_t axis, const Cursor& at) const {
    return {indices_[axis], at.index[axis], dim().index_strides[axis]};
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

  /** Where `row()` begins in the whole row, if this job is cut from another. */
  int64_t first_column() const {
    return first_column_;
  }

  int64_t step_count() const {
    return layout_.update_count() / row().size;
  }

 private:
  void for_each_stretch(
      const std::function<void(const Cursor&, int64_t count)>& visit) const;
  void resolve(
      const Cursor& at,
      size_t axis_count,
      int64_t* slots,
      int64_t count) const;
  Target* select(const Cursor& at, int64_t count, SlotRange range, Target* next)
      const;

  Layout layout_;
  Cursor start_;
  int64_t first_column_ = 0;
  std::vector<const std::byte*> indices_;
};

/** A job in which no row has the same slot twice. */
Job scatter_job(Layout layout, const std::vector<mx::array>& inputs);

/** Runs `task` on the stream's queue, once `out` has its buffer. */
void dispatch(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    mx::array& out,
    std::function<void()> task);

} // namespace mlx_scatter64::cpu
