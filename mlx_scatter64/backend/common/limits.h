// What validation asks of a backend, to learn whether a call can run there.

#pragma once

#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

/** No backend's scratch exceeds this for each slot, or else for each update. */
constexpr int kMaxScratchBytesPerElement = 64;

/** Things that a backend has to put in order, and the most that it can. */
struct OrderingLimit {
  const char* things;
  int64_t needed;
  int64_t limit;
};

/** What a backend needs for one call, beyond its inputs and outputs. */
struct Needs {
  std::vector<double> scratch_bytes;
  std::vector<OrderingLimit> orderings;
};

struct Limits {
  double max_buffer_bytes;
  /** May leave out whatever is sure to fit. The call's outputs are known to. */
  Needs (*needs_of)(
      const std::vector<mx::array>& inputs,
      const CallSpec& spec,
      const Selection& selection);
};

namespace cpu {
Limits limits();
}

namespace metal {
Limits limits();
}

} // namespace mlx_scatter64
