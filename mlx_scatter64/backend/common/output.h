#pragma once

#include "mlx/allocator.h"
#include "mlx/backend/common/utils.h"
#include "mlx_scatter64/spec.h"

namespace mlx_scatter64 {

/** A view of a byte array can start between two of its own elements. */
inline bool is_aligned(const mx::array& a) {
  return a.offset() % a.itemsize() == 0;
}

/**
 * Gives `out` a row-contiguous buffer. Returns true if that is the operand's
 * own, and false if the operand has yet to be copied into it.
 */
inline bool donate_or_allocate(const mx::array& operand, mx::array& out) {
  if (operand.flags().row_contiguous && is_aligned(operand) &&
      mx::is_donatable(operand, out)) {
    out.copy_shared_buffer(operand);
    return true;
  }
  out.set_data(mx::allocator::malloc(out.nbytes()));
  return false;
}

} // namespace mlx_scatter64
