// Decides how threads share a job. The number of threads never changes a
// result. Updates to one slot stay in row-major order, unless their order makes
// no difference, or the sizes alone decide how they are cut.

#pragma once

#include "mlx_scatter64/backend/common/strategy.h"
#include "mlx_scatter64/backend/cpu/job.h"

namespace mlx_scatter64::cpu {

struct Split {
  Strategy strategy = Strategy::Serial;
  int threads = 1;
  /** The dimension that the job is cut along, unless it is partitioned. */
  size_t dimension = 0;
  int64_t pieces = 1;
  /** A partition pays only if the indices are spread over this many slots. */
  int64_t least_spread = 0;

  /** Ranges with about equally many updates. It reads some of the indices. */
  std::vector<SlotRange> ranges(const Job& job) const;

  /** Calls `run` with each piece of `job`, and the number of its thread. */
  void for_each_piece(
      const Job& job,
      const std::function<void(const Job&, int thread)>& run) const;

  /**
   * Calls `run` with each thread's share of the work: a piece of `job`, or the
   * whole job and a range of slots. No two shares have a slot in common. It
   * cannot run the `privatized` strategy.
   */
  void for_each_share(
      const Job& job,
      const std::function<void(const Job&, SlotRange)>& run) const;
};

/** For a job that writes each element of `out` once, `stride` apart. */
Split split_writes(const Job& job, const mx::array& out, int64_t Dim::* stride);

/**
 * Pieces of the updates, each for float totals of its own. They affect a sum's
 * rounding, so they depend on the sizes alone and not on the threads.
 */
Split fixed_pieces(const Job& job, const mx::array& out);

/** How many of those pieces can repay a total for every slot. */
int64_t most_fixed_copies(const Job& job, int64_t slots, int64_t total_bytes);

Split split_scatter(
    const Job& job,
    const mx::array& out,
    const CallSpec& spec,
    StrategyRequest request);

} // namespace mlx_scatter64::cpu
