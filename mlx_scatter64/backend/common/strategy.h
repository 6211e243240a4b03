// A strategy is a way to share a scatter's updates among threads. It changes
// the speed and never the result. The backends' pages in docs/dev describe
// each.

#pragma once

#include <optional>
#include <stdexcept>

namespace mlx_scatter64 {

enum class Strategy {
  // Either backend.
  Privatized,
  // The GPU.
  Plain,
  Combined,
  Cached,
  Sampled,
  Rows,
  Walk,
  // The CPU.
  Serial,
  Sliced,
  Partitioned,
};

struct StrategyError : std::invalid_argument {
  StrategyError()
      : invalid_argument("[Scatter64] The forced strategy cannot run.") {}
};

/** Lets benchmarks and tests force a strategy. By default the backend picks. */
struct StrategyRequest {
  std::optional<Strategy> forced;

  bool is_forced() const {
    return forced.has_value();
  }

  bool allows(Strategy candidate) const {
    return !forced || forced == candidate;
  }

  /** Throws rather than let another strategy run under the forced name. */
  void check(std::optional<Strategy> used) const {
    if (forced && forced != used) {
      throw StrategyError();
    }
  }

  bool operator==(const StrategyRequest&) const = default;
};

} // namespace mlx_scatter64
