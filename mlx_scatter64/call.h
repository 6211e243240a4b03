// Describes one call: what it does, to which elements, and with which options.

#pragma once

#include <span>
#include <vector>

#include "kernels/shared/reductions.h"
#include "mlx/array.h"
#include "mlx_scatter64/index.h"

namespace mlx_scatter64 {

namespace mx = mlx::core;

enum class CallKind {
  /** Reads the selection. Its updates are what a dropped index gives. */
  Gather,
  /**
   * A gather that compares. It gives a bool for each update: whether that is
   * kept, and ties with its slot as kernels/shared/ties.h defines.
   */
  Ties,
  /** Reduces the updates into a copy of the operand. */
  Scatter,
  /**
   * A scatter with a second output, the old values. Those are what each
   * update's slot held just before it, if the updates ran one by one in
   * row-major order. The old value of a dropped update is 0.
   */
  Atomic,
  /** An atomic Set that applies only where the old value is as expected. */
  CompareAndSwap,
  /**
   * For float32 on the CPU only. The operand holds a *shift* for each slot,
   * which no update of that slot exceeds. An update's term is exp(update -
   * shift), or 0 if it is dropped or the shift is minus infinity. The result is
   * each slot's sum of terms, with 1 in place of 0. A second output has the
   * terms, with 0 in place of 1. It has no derivative.
   *
   * Without `include_self`, the operand gives only a shape, and the call picks
   * its own shifts. Only the second output is then of use, and it has each
   * term's share of its slot's sum.
   */
  Softmax,
  /**
   * For the CPU only, and for real updates of at most 32 bits. Each slot gets
   * the number of its first greatest or least update, among all that could go
   * there. The reduction must be Minimum, and the operand uint64 with every bit
   * set, which a slot with no update keeps.
   */
  ArgMaximum,
  ArgMinimum,
  /**
   * For the CPU only, for int64 and uint64, and with no mask. It adds the
   * updates to the operand with no overflow, and divides each slot by its
   * number of terms, rounding down. With `include_self` the operand is one of
   * those.
   */
  IntegerMean,
  /**
   * The same for floats, on either device, rounding once. A last input has the
   * count of each slot's updates, as uint32 that broadcasts to the operand.
   */
  FloatMean,
};

/** What happens to an array index outside [-n, n). */
enum class Mode { Drop, Clip };

/** The counterpart of Options in python/mlx_scatter64/_core/options.py. */
struct Options {
  Mode mode = Mode::Drop;
  /** What the user promises about the indices. */
  bool unique_indices = false;
  bool indices_are_sorted = false;
  /** Whether floats get the same bits on any run, in derivatives too. */
  bool deterministic = false;
  /**
   * False if the operand holds the identity wherever it is updated, only as a
   * place to start from. It then gets no share of the gradient of a tie.
   */
  bool include_self = true;
  /**
   * True if the graph around this call was built for the present shapes, so
   * that a shapeless compile must be refused.
   */
  bool has_fixed_shapes = false;

  /** Clipping can send distinct indices to one slot. */
  bool promises_distinct_slots() const {
    return unique_indices && mode == Mode::Drop;
  }

  bool operator==(const Options&) const = default;
};

/** Everything about a call except its arrays and its stream. */
struct CallSpec {
  CallKind kind;
  /** A gather has Set, since it only copies. */
  Reduction reduction;
  IndexSpec index;
  Options options;
  /** Whether the operand and the updates are uint64 views of float64. */
  bool is_float64_bits = false;

  bool is_gather() const {
    return kind == CallKind::Gather || kind == CallKind::Ties;
  }

  bool is_arg_extremum() const {
    return kind == CallKind::ArgMaximum || kind == CallKind::ArgMinimum;
  }

  /** Whether its only output has the operand's shape. */
  bool is_scatter() const {
    return kind == CallKind::Scatter || kind == CallKind::IntegerMean ||
        kind == CallKind::FloatMean || is_arg_extremum();
  }

  bool is_compare_and_swap() const {
    return kind == CallKind::CompareAndSwap;
  }

  bool returns_old_values() const {
    return kind == CallKind::Atomic || is_compare_and_swap();
  }

  /** The expected values of a compare-and-swap, or the counts of a mean. */
  bool has_extra_input() const {
    return is_compare_and_swap() || kind == CallKind::FloatMean;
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

/**
 * A call's inputs are the operand, the updates, the index arrays, any masks,
 * and last any extra input.
 */
enum Input : int { kOperand, kUpdates, kFirstIndex };

enum Output : int { kResult, kOldValues, kShares = kOldValues };

inline std::span<const mx::array> index_arrays(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec) {
  return std::span(inputs).subspan(kFirstIndex, spec.index.array_count());
}

/** Bools that skip an update where they are false. */
inline std::span<const mx::array> masks(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec) {
  return std::span(inputs)
      .first(inputs.size() - spec.has_extra_input())
      .subspan(kFirstIndex + spec.index.array_count());
}

} // namespace mlx_scatter64
