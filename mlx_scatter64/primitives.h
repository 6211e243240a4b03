#pragma once

#include "mlx/primitives.h"
#include "mlx_scatter64/spec.h"

namespace mlx_scatter64 {

/** Inputs are in the order of `Input`. The operand and indices are not empty.
 */
class Scatter : public mx::UnaryPrimitive {
 public:
  Scatter(mx::Stream stream, ScatterSpec spec)
      : UnaryPrimitive(stream), spec_(std::move(spec)) {}

  void eval_cpu(const std::vector<mx::array>& inputs, mx::array& out) override;
  void eval_gpu(const std::vector<mx::array>& inputs, mx::array& out) override;

  const char* name() const override;
  bool is_equivalent(const mx::Primitive& other) const override;

  const ScatterSpec& spec() const {
    return spec_;
  }

 private:
  ScatterSpec spec_;
};

} // namespace mlx_scatter64
