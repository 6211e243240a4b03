// Takes a layout in row-major order, and resolves its indices to slots.

#pragma once

#include <functional>

#include "mlx_scatter64/backend/cpu/loops.h"

namespace mlx_scatter64::cpu {

/** The offsets at which a run starts. */
struct Cursor {
  int64_t update = 0;
  int64_t slot = 0;
  mx::Strides index;

  void advance(const Dim& dim, int64_t steps);
};

/**
 * A layout as runs along `dim`, each step of which is a whole `row`. It holds
 * raw pointers, since MLX keeps the arrays alive until the task has run.
 */
class Job {
 public:
  /** The slots of `count` steps, from `at` on. */
  using BlockVisitor = std::function<
      void(const Cursor& at, const int64_t* slots, int64_t count)>;

  Job(Layout layout, const std::vector<mx::array>& inputs);

  void for_each_run(const std::function<void(const Cursor&)>& visit) const;
  void for_each_block(const BlockVisitor& visit) const;

  template <typename Index>
  Run<Index> indices(size_t axis, const Cursor& at) const {
    return {indices_[axis], at.index[axis], dim.index_strides[axis]};
  }

  /** Without `dim` and `row`. */
  Layout layout;
  /** Of size 1, unless the last dimension keeps the indices. */
  Dim row;
  Dim dim;

 private:
  void resolve(const Cursor& at, int64_t* slots, int64_t count) const;

  std::vector<const std::byte*> indices_;
};

/** Runs `task` on the stream's queue, once `out` has its buffer. */
void dispatch(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    mx::array& out,
    std::function<void()> task);

} // namespace mlx_scatter64::cpu
