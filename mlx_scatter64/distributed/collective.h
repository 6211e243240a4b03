// MLX's collectives, run to completion on the calling thread.

#pragma once

#include "mlx/distributed/distributed.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64::distributed {

using Ranks = mx::distributed::Group;

/** The CPU stream for the collectives of a call on `s`. */
inline mx::Stream collective_stream(mx::Stream s) {
  return s.device == mx::Device::cpu ? s : mx::default_stream(mx::Device::cpu);
}

/**
 * A wait for other ranks holds what this returns. Python's bindings set it, to
 * let other threads run even if the wait is inside one of MLX's transforms.
 */
inline std::shared_ptr<void> (*while_waiting)() = [] {
  return std::shared_ptr<void>();
};

// `own` must be row contiguous. The work that is queued on the collective
// stream runs first, so these keep their place among the program's own
// collectives.

/**
 * The rows of every rank's `own`, in the order of the ranks. Throws if the
 * backend leaves part of a row unwritten.
 */
mx::array gather_now(
    std::string_view op,
    const mx::array& own,
    const Ranks& ranks,
    mx::Stream s);

mx::array sum_now(const mx::array& own, const Ranks& ranks, mx::Stream s);

} // namespace mlx_scatter64::distributed
