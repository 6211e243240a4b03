// Describes one call on an index: to which elements, and with which options.

#pragma once

#include <span>

#include "kernels/shared/reductions.h"
#include "mlx_scatter64/backend/common/strategy.h"
#include "mlx_scatter64/core/index.h"
#include "mlx_scatter64/core/options.h"

namespace mlx_scatter64 {

using Arrays = std::vector<mx::array>;

/**
 * A call's inputs are the operand, the updates, the index arrays, the masks,
 * and last any that are the op's own.
 */
enum Input : int { kOperand, kUpdates, kFirstIndex };

enum Output : int { kResult, kOldValues };

/** Everything about a call except its arrays and its stream. */
struct CallSpec {
  /** A gather has Set, since it only copies. */
  Reduction reduction;
  IndexSpec index;
  Options options;
  int mask_count = 0;
  /** Whether the operand and the updates are uint64 views of float64. */
  bool is_float64_bits = false;
  StrategyRequest request;

  /** Where the inputs that follow the masks begin. */
  size_t first_extra_input() const {
    return kFirstIndex + index.array_count() + mask_count;
  }

  /** Whether that option makes a difference. */
  bool is_deterministic(Encoding encoding) const {
    return options.deterministic && rounds(reduction, encoding);
  }

  mx::Dtype value_dtype(const mx::array& operand) const {
    return is_float64_bits ? mx::float64 : operand.dtype();
  }

  bool operator==(const CallSpec&) const = default;
};

inline std::span<const mx::array> index_arrays(
    const Arrays& inputs,
    const CallSpec& spec) {
  return std::span(inputs).subspan(kFirstIndex, spec.index.array_count());
}

inline std::span<const mx::array> masks(
    const Arrays& inputs,
    const CallSpec& spec) {
  return std::span(inputs)
      .first(spec.first_extra_input())
      .last(spec.mask_count);
}

} // namespace mlx_scatter64
