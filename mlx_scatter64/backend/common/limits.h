// What validation asks of a backend, to learn whether a call can run there.

#pragma once

#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

/** Scratch is at most this many bytes times max(slots, updates). */
constexpr int kMaxScratchBytesPerElement = 64;

/** How many things a backend must number or sort, and its limit. */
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
  /** May omit whatever is sure to fit. The outputs are checked already. */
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
