#pragma once

#include <vector>

#include "mlx/array.h"

namespace mlx_scatter64 {

namespace mx = mlx::core;

enum class Reduction {
  Set,
  Add,
  Subtract,
  Multiply,
  Maximum,
  Minimum,
  And,
  Or,
  Xor,
};

/** What happens to an index outside [-n, n). */
enum class Mode { Drop, Clip };

/**
 * The canonical scatter, less its arrays.
 *
 * The index arrays broadcast to one shape. The selection has the operand's
 * other axes in order, with that shape inserted at `index_dim`. The updates
 * broadcast to the selection.
 */
struct ScatterSpec {
  Reduction reduction;
  Mode mode;
  /** The operand axis of each index array, ascending. */
  std::vector<int> axes;
  int index_dim;

  bool operator==(const ScatterSpec&) const = default;
};

/** Places among the primitive's inputs. */
enum Input : int { kOperand, kUpdates, kFirstIndex };

} // namespace mlx_scatter64
