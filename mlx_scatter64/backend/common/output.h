// How the result of a scatter gets its buffer.

#pragma once

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/common/stand_ins.h"
#include "mlx_scatter64/core/selection.h"

namespace mlx_scatter64 {

/** A view of a byte array as a wider dtype can start at any address. */
inline bool is_aligned(const mx::array& a) {
  return a.offset() % a.itemsize() == 0;
}

/** Gives `out` the buffer of `in` if that is aligned, or else a new one. */
inline bool share_if_aligned(const mx::array& in, mx::array& out) {
  if (in.size() == 0 || is_aligned(in)) {
    out.copy_shared_buffer(in);
    return true;
  }
  allocate_output(out);
  return false;
}

/** Gives `out` the operand as it is, if a scatter has nothing to change. */
inline bool share_if_unchanged(
    const Arrays& inputs,
    const Selection& selection,
    mx::array& out) {
  bool is_unchanged = out.size() == 0 || selection.is_empty();
  if (is_unchanged) {
    out.copy_shared_buffer(inputs[kOperand]);
  }
  return is_unchanged;
}

/**
 * Gives output `n` a row-contiguous buffer that begins and ends on a multiple
 * of `unit` bytes. Returns true if that is the buffer of input `n`, and false
 * if that input has yet to be copied into it.
 */
inline bool
donate_or_allocate(const Arrays& inputs, Arrays& outputs, int n, size_t unit) {
  auto& in = inputs[n];
  size_t padding = -outputs[n].nbytes() % unit;
  if (in.flags().row_contiguous && in.offset() % unit == 0 && padding == 0 &&
      is_donatable(inputs, outputs, n)) {
    outputs[n].copy_shared_buffer(in);
    return true;
  }
  allocate_output(outputs[n], padding);
  return false;
}

} // namespace mlx_scatter64
