// A scatter that reduces its updates into a wider *total* for every slot, and
// then makes each slot's result from its total.

#pragma once

#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/reducer.h"
#include "mlx_scatter64/backend/cpu/scratch.h"
#include "mlx_scatter64/backend/cpu/split.h"
#include "mlx_scatter64/backend/cpu/threads.h"
#include "mlx_scatter64/backend/cpu/updates.h"

namespace mlx_scatter64::cpu {

/** Shares `count` items among the threads, and calls `run(begin, end)`. */
void in_parallel(
    const Split& split,
    int64_t count,
    int64_t bytes_each,
    auto run) {
  auto pieces =
      std::min(count * bytes_each / tuning::kBytesPerThread + 1, count);
  parallel_for(pieces, split.threads, [&](int64_t piece, int) {
    run(count * piece / pieces, count * (piece + 1) / pieces);
  });
}

template <typename Total>
Strided<Total> adjacent(const Total* totals) {
  return {reinterpret_cast<const std::byte*>(totals), 0, 1};
}

/**
 * Totals start as `empty`, and two of them are merged by adding. In the end,
 * `finish(first_slot, totals, count)` is called for stretches of the slots.
 */
template <typename Total>
void total_every_slot(
    const Job& job,
    const Split& split,
    const Updates& updates,
    const Reducer& into_totals,
    int64_t slots,
    Total empty,
    auto finish) {
  auto add_to = [&](Total* totals, const Job& share, SlotRange range) {
    updates.read(share, range, [&](auto& part, auto* data) {
      into_totals.reduce(
          part, range, data, reinterpret_cast<std::byte*>(totals));
    });
  };
  bool has_copies = split.strategy == Strategy::Privatized;
  int64_t copies = has_copies ? split.pieces : 1;
  // A page apart, so that no core prefetches another's.
  int64_t pitch = slots + has_copies * tuning::kPageBytes / sizeof(Total);
  Scratch<Total> memory(copies * pitch);
  auto* totals = memory.data();
  if (has_copies) {
    parallel_for(copies, split.threads, [&](int64_t copy, int) {
      auto* own = totals + copy * pitch;
      fill_elements(own, slots, empty);
      add_to(own, job.slice(split.dimension, copy, copies), {});
    });
  } else {
    in_parallel(split, slots, sizeof(Total), [&](auto begin, auto end) {
      fill_elements(totals + begin, end - begin, empty);
    });
    split.for_each_share(
        job, [&](auto& share, auto range) { add_to(totals, share, range); });
  }
  in_parallel(split, slots, copies * sizeof(Total), [&](auto begin, auto end) {
    auto* first = totals + begin;
    for (int64_t copy = 1; copy < copies; ++copy) {
      reduce_row<std::plus<>>(
          first, 1, adjacent(first + copy * pitch), end - begin);
    }
    finish(begin, first, end - begin);
  });
}

} // namespace mlx_scatter64::cpu
