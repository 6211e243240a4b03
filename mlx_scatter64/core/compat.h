// What differs between the releases of MLX that we support, in C++.
// python/mlx_scatter64/_core/compat.py has the differences in Python.

#pragma once

#include "mlx/ops.h"
#include "mlx/version.h"
#include "mlx_scatter64/core/spec.h"

#ifdef SCATTER64_ENCODES_METAL
#include "mlx/backend/metal/device.h"
#endif

namespace mlx_scatter64::compat {

// MLX_VERSION_NUMERIC is 31002 for 0.31.2.

/** Use no other. Before 0.32.0, MLX's jvp reads past its tangents. */
mx::array where(
    const mx::array& condition,
    const mx::array& x,
    const mx::array& y,
    mx::Stream s);

/** Before 0.32.4, MLX's own is wrong for bools on the CPU. */
inline mx::array
bitwise_xor(const mx::array& a, const mx::array& b, mx::StreamOrDevice s) {
  return a.dtype() == mx::bool_ ? mx::not_equal(a, b, s)
                                : mx::bitwise_xor(a, b, s);
}

/**
 * For integers of one dtype. `b` is positive, and `b` times the result must
 * fit. MLX's own rounds toward zero before 0.32.3, and in that release is wrong
 * under vmap. Its divmod is no substitute, as that crashes under vmap.
 */
mx::array floor_divide(const mx::array& a, const mx::array& b, mx::Stream s);

/** It has no derivative. Before 0.32.5, MLX's has float32's precision. */
mx::array exp(const mx::array& x, mx::Stream s);

/** Before 0.32.1, mx::min and mx::max reject a matrix with no rows. */
inline mx::array reduce_rows(
    mx::array (*reduce)(const mx::array&, int, bool, mx::StreamOrDevice),
    const mx::array& matrix,
    mx::Stream s) {
  return matrix.shape(0) > 0 ? reduce(matrix, 1, true, s)
                             : mx::zeros({0, 1}, matrix.dtype(), s);
}

inline std::vector<mx::Stream> all_streams() {
#if MLX_VERSION_NUMERIC >= 31000
  return mx::get_streams();
#else
  std::vector<mx::Stream> streams;
  try {
    while (true) {
      streams.push_back(mx::get_stream(streams.size()));
    }
  } catch (const std::out_of_range&) {
    return streams;
  }
#endif
}

/** What mx::allocator::malloc returns, and an array takes. */
#if MLX_VERSION_NUMERIC >= 32004
using Allocation = mx::allocator::Data;

inline mx::allocator::Buffer buffer_of(const Allocation& allocation) {
  return allocation.buffer();
}
#else
using Allocation = mx::allocator::Buffer;

inline mx::allocator::Buffer buffer_of(const Allocation& allocation) {
  return allocation;
}
#endif

/** An array on the buffer of `a`, which calls `deleter` and frees nothing. */
inline mx::array with_deleter(
    const mx::array& a,
    std::function<void(mx::allocator::Buffer)> deleter) {
#if MLX_VERSION_NUMERIC >= 32004
  return mx::array(Allocation(a.buffer(), deleter), a.shape(), a.dtype());
#else
  return mx::array(a.buffer(), a.shape(), a.dtype(), deleter);
#endif
}

#ifdef SCATTER64_ENCODES_METAL

inline mx::metal::CommandEncoder& command_encoder(mx::Stream s) {
#if MLX_VERSION_NUMERIC >= 31002
  return mx::metal::get_command_encoder(s);
#else
  return mx::metal::device(s.device).get_command_encoder(s.index);
#endif
}

/** Keeps `a` alive until the stream has run what is being encoded. */
inline void add_temporary(const mx::array& a, mx::Stream s) {
#if MLX_VERSION_NUMERIC >= 31002
  command_encoder(s).add_temporary(a);
#else
  mx::metal::device(s.device).add_temporary(a, s.index);
#endif
}

/**
 * Makes a later dispatch that writes `a` wait for the next one, which reads it.
 * MLX makes a dispatch wait only for earlier writes, except that from 0.32.0 it
 * also waits for reads by the same encoder.
 */
inline void guard_read(mx::metal::CommandEncoder& encoder, const mx::array& a) {
  encoder.register_output_array(a);
}

#endif

} // namespace mlx_scatter64::compat
