#pragma once

#include <algorithm>
#include <span>
#include <stdexcept>
#include <vector>

#include "kernels/shared/ranking.h"
#include "mlx/array.h"

namespace mlx_scatter64 {

namespace mx = mlx::core;

/** What happens to an array index outside [-n, n). */
enum class Mode { Drop, Clip };

/** How a backend shares out a scatter. See docs/dev/architecture.md. */
enum class Strategy {
  Planned,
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

/** A backend throws this rather than run anything but a forced strategy. */
struct StrategyError : std::invalid_argument {
  StrategyError()
      : invalid_argument("[Scatter64] The forced strategy cannot run.") {}
};

/**
 * What is taken from one axis. It is resolved against the axis's size each time
 * it is used, so that a shapeless graph holds no size.
 */
struct Entry {
  /** A Paired axis takes its coordinate from the position in the indices. */
  enum Kind { Slice, Int, Array, Paired };

  Kind kind = Slice;
  /** A new axis has size 1, and is none of the operand's. */
  bool is_new_axis = false;
  /**
   * Python's slice, with the extremes for absent bounds. An Int is `start`. So
   * is a Paired axis's dimension of the indices, counted from the last as -1.
   */
  int64_t start = 0;
  int64_t stop = INT64_MAX;
  int64_t step = 1;

  bool operator==(const Entry&) const = default;
};

/**
 * The canonical index, less its arrays, and the options of its call.
 *
 * The index arrays broadcast to one shape. The selection has a dimension for
 * each slice, in order, with that shape inserted at `index_dim`. Updates and
 * masks broadcast to the selection.
 */
struct IndexSpec {
  /** From the first axis on. Any further axes are taken whole. */
  std::vector<Entry> entries;
  int index_dim = 0;
  Mode mode = Mode::Drop;
  /** The user's promises. */
  bool is_unique = false;
  bool is_sorted = false;
  /** Whether the graph around it was built for today's shapes alone. */
  bool is_shape_bound = false;
  /** Whether floats are combined in a fixed order, in derivatives too. */
  bool is_deterministic = false;
  /**
   * Whether a slot that has updates starts from the identity, which only stands
   * in for a value that is left out. It then has no part in a tie.
   */
  bool omits_operand = false;
  /** Whether the operand and the updates are the bits of float64. */
  bool is_float64_bits = false;
  /** Whether a scatter has a second output: what each update found. */
  bool is_atomic = false;
  /** Whether each of its updates applies only if it finds an expected value. */
  bool compares = false;
  /** Any other is forced, for benchmarks and tests. */
  Strategy strategy = Strategy::Planned;

  bool allows(Strategy candidate) const {
    return strategy == Strategy::Planned || strategy == candidate;
  }

  /** `used` is Planned for a call that has no choice of strategy. */
  void check_strategy(Strategy used) const {
    if (!allows(used)) {
      throw StrategyError();
    }
  }

  bool needs_order(Reduction reduction, Encoding encoding) const {
    return is_deterministic && rounds(reduction, encoding);
  }

  mx::Dtype value_dtype(const mx::array& operand) const {
    return is_float64_bits ? mx::float64 : operand.dtype();
  }

  size_t array_count() const {
    return std::count_if(entries.begin(), entries.end(), [](auto& entry) {
      return entry.kind == Entry::Array;
    });
  }

  /** The dimensions of the selection that are not the index arrays'. */
  int sliced_ndim(int operand_ndim) const {
    int ndim = operand_ndim;
    for (auto& entry : entries) {
      ndim += (entry.kind == Entry::Slice) - !entry.is_new_axis;
    }
    return ndim;
  }

  /** Clipping can send distinct indices to one slot. */
  bool promises_distinct_slots() const {
    return is_unique && mode == Mode::Drop;
  }

  bool operator==(const IndexSpec&) const = default;
};

struct Index {
  IndexSpec spec;
  /** One for each Array entry, then any masks, then any expected values. */
  std::vector<mx::array> arrays;
};

/**
 * Places among a primitive's inputs. A gather's updates are its fill values,
 * and the arrays of the Index come last.
 */
enum Input : int { kOperand, kUpdates, kFirstIndex };

inline std::span<const mx::array> index_arrays(
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec) {
  return std::span(inputs).subspan(kFirstIndex, spec.array_count());
}

inline std::span<const mx::array> masks(
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec) {
  return std::span(inputs)
      .first(inputs.size() - spec.compares)
      .subspan(kFirstIndex + spec.array_count());
}

} // namespace mlx_scatter64
