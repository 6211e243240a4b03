// Nodes that keep an update from copying its operand.

#pragma once

#include "mlx_scatter64/backend/common/stand_ins.h"
#include "mlx_scatter64/transforms/pass_through.h"

namespace mlx_scatter64 {

/**
 * Follows an output that a node of several outputs updates in place. MLX would
 * hold that as a sibling, so the node leaves a stand-in there, and this gets
 * the real buffer back.
 */
class InPlaceResult : public PassThrough {
 public:
  using PassThrough::PassThrough;

  static mx::array of(const mx::array& output) {
    auto s = output.primitive().stream();
    return passed_through(std::make_shared<InPlaceResult>(s), {output});
  }

  void eval_cpu(const Arrays& inputs, mx::array& out) override {
    share_real_buffer(inputs[0], out);
  }

  void eval_gpu(const Arrays& inputs, mx::array& out) override {
    share_real_buffer(inputs[0], out);
  }

  /** The batched input comes from the op itself, and so has its own such node.
   */
  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    return {inputs, axes};
  }

  SCATTER64_DEFINE_NAME("InPlaceResult")
};

/**
 * Makes an update wait for a read of its operand. If MLX took the update first,
 * the read would still need the operand, which would have to be copied.
 */
class AfterRead : public PassThrough {
 public:
  using PassThrough::PassThrough;

  static mx::array
  of(const mx::array& updates, const mx::array& read, mx::Stream s) {
    return passed_through(std::make_shared<AfterRead>(s), {updates, read});
  }

  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    return {{of(inputs[0], inputs[1], stream())}, {axes[0]}};
  }

  SCATTER64_DEFINE_NAME("AfterRead")
};

} // namespace mlx_scatter64
