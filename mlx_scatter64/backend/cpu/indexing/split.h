// Decides how threads share a loop nest. The number of threads never changes a
// result. Updates to one slot stay in row-major order, unless their order makes
// no difference, or the sizes alone decide how they are cut.

#pragma once

#include "mlx_scatter64/backend/common/strategy.h"
#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"

namespace mlx_scatter64::cpu {

struct Split {
  Strategy strategy = Strategy::Serial;
  int threads = 1;
  /** The dimension that the nest is cut along, unless it is partitioned. */
  size_t dimension = 0;
  int64_t pieces = 1;
  /**
   * Whether each piece has a private copy, instead of each thread. Then the
   * copies do not depend on the threads, and so nor does the rounding of a sum.
   */
  bool has_copy_per_piece = false;
  /** A partition pays only if the indices are spread over this many slots. */
  int64_t least_spread = 0;

  /** Ranges with about equally many updates. It reads some of the indices. */
  std::vector<SlotRange> ranges(const LoopNest& nest) const;

  int64_t copy_count() const {
    return has_copy_per_piece ? pieces : threads;
  }

  /**
   * Calls `run` with each piece of `nest`, and the number of its private copy.
   * One of the threads also runs `meanwhile`, if there is one.
   */
  void for_each_piece(
      const LoopNest& nest,
      const std::function<void(const LoopNest&, int copy)>& run,
      const std::function<void()>& meanwhile = nullptr) const;

  /**
   * Calls `run` with each thread's share of the work: a piece of `nest`, or the
   * whole loop nest and a range of slots. No two shares have a slot in common.
   * It cannot run the `privatized` strategy.
   */
  void for_each_share(
      const LoopNest& nest,
      const std::function<void(const LoopNest&, SlotRange)>& run) const;
};

/** What a way of reducing allows, when threads share its updates. */
struct Sharing {
  /** False if updates to one slot can be applied in any order. */
  bool keeps_order = true;
  /** Whether an update costs far more than the reading of its index. */
  bool is_costly = false;
  /** If not 0, pieces can have private copies, with this much for a slot. */
  int64_t total_bytes = 0;
};

/** Each method gives a split of a loop nest into `slots` elements of `itemsize`
 * bytes. */
class Splitter {
 public:
  Splitter(
      const LoopNest& nest,
      int64_t slots,
      int64_t itemsize,
      StrategyRequest request = {});

  /** For a loop nest that writes each element once, `stride` apart. */
  Split for_writes(int64_t Dim::* stride) const;

  Split for_scatter(Sharing sharing) const;

  /** A compare-and-swap cannot be scanned in pieces. */
  Split for_atomics(bool can_scan) const;

  /** Up to `most` pieces with a copy each. They depend on the sizes alone. */
  Split fixed_pieces(int64_t most = tuning::kMostFixedCopies) const;

  /** The same, for as many pieces as can repay a total for every slot. */
  Split fixed_copies(int64_t total_bytes) const;

 private:
  // Each of these gives a split if that is possible, and either pays or is
  // forced.

  /** Along a dimension whose steps write different elements. */
  std::optional<Split> sliced(int64_t Dim::* stride) const;
  std::optional<Split> privatized() const;
  std::optional<Split> partitioned(bool is_costly) const;

  /** Into up to `pieces`, along the longest indexed dimension. */
  Split by_updates(int threads, int64_t pieces) const;
  int64_t affordable_threads() const;
  bool has_long_rows() const;

  const LoopNest& nest_;
  int64_t slots_;
  int64_t itemsize_;
  StrategyRequest request_;
  int threads_;
};

} // namespace mlx_scatter64::cpu
