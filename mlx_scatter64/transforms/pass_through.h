// The base of a primitive that is there only for what transforms do with it.

#pragma once

#include "mlx/ops.h"
#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

/** Its output is its first input, and by default so are its derivatives. */
class PassThrough : public mx::UnaryPrimitive {
 public:
  using UnaryPrimitive::UnaryPrimitive;

  void eval_cpu(const Arrays& inputs, mx::array& out) override {
    out.copy_shared_buffer(inputs[0]);
  }

  void eval_gpu(const Arrays& inputs, mx::array& out) override {
    out.copy_shared_buffer(inputs[0]);
  }

  Arrays jvp(
      const Arrays& primals,
      const Arrays& tangents,
      const std::vector<int>& argnums) override {
    bool has_tangent = !argnums.empty() && argnums[0] == 0;
    return {has_tangent ? tangents[0] : mx::zeros_like(primals[0], stream())};
  }

  Arrays vjp(
      const Arrays& primals,
      const Arrays& cotangents,
      const std::vector<int>& argnums,
      const Arrays&) override {
    Arrays results;
    for (int arg : argnums) {
      results.push_back(
          arg == 0 ? cotangents[0] : mx::zeros_like(primals[arg], stream()));
    }
    return results;
  }

  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return {inputs[0].shape()};
  }
};

inline mx::array passed_through(
    std::shared_ptr<PassThrough> primitive,
    const Arrays& inputs) {
  return {inputs[0].shape(), inputs[0].dtype(), std::move(primitive), inputs};
}

} // namespace mlx_scatter64
