// Makes a user's array safe to hand to MLX's own kernels. Ours take any array.

#pragma once

#include "mlx_scatter64/transforms/pass_through.h"

namespace mlx_scatter64 {

/**
 * Returns `a`, behind a Guard if it may be one of these:
 *
 * - A view that starts at an address which is not a multiple of its item size.
 * - A float constant, inside a transform. mx.compile writes one into a kernel
 *   as text, where -0 becomes 0. In older releases of MLX it also loses digits,
 *   and an infinity or a NaN does not compile.
 */
mx::array guarded(const mx::array& a, mx::StreamOrDevice s);

/** Copies its input only if that is not aligned. mx.compile cannot fuse it. */
class Guard : public PassThrough {
 public:
  using PassThrough::PassThrough;

  void eval_cpu(const Arrays& inputs, mx::array& out) override;
  void eval_gpu(const Arrays& inputs, mx::array& out) override;

  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    return {{guarded(inputs[0], stream())}, axes};
  }

  bool is_equivalent(const mx::Primitive&) const override {
    return true;
  }

  SCATTER64_DEFINE_NAME("Guard")
};

} // namespace mlx_scatter64
