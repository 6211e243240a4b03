#pragma once

#include <string>

namespace mlx_scatter64 {

/** What happens to an array index outside [-n, n). */
enum class Mode { Drop, Clip };

struct Options {
  Mode mode = Mode::Drop;
  /** What the user promises about the indices. */
  bool unique_indices = false;
  bool indices_are_sorted = false;
  /** Whether floats get the same bits on any run, in derivatives too. */
  bool deterministic = false;
  /**
   * False if the operand holds the identity wherever it is updated, only as a
   * place to start from. It then gets no share of the gradient of a tie, and is
   * no term of a mean.
   */
  bool include_self = true;
  /**
   * True if the graph around this call was built for the present shapes, so
   * that a shapeless compile must be refused.
   */
  bool has_fixed_shapes = false;
  /** What errors call the op. By default it is the name of its function. */
  std::string name;

  /** Clipping can send distinct indices to one slot. */
  bool promises_distinct_slots() const {
    return unique_indices && mode == Mode::Drop;
  }

  bool operator==(const Options&) const = default;
};

} // namespace mlx_scatter64
