// MLX allows no float64 array as the input or output of a GPU primitive. So on
// the GPU, our primitives take the same bits viewed as uint64.

#pragma once

#include <string>

#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

inline bool lacks_float64(const mx::array& a, mx::Stream s) {
  return a.dtype() == mx::float64 && s.device == mx::Device::gpu;
}

/** The bits, as uint64, of `a` cast to float64. Any cast runs on `gpu`. */
mx::array float64_bits(std::string_view op, const mx::array& a, mx::Stream gpu);

mx::array float64_of_bits(std::string_view op, const mx::array& bits);

/** Gives `move(a)`, for a function that takes any dtype and changes no bits. */
mx::array
moved(std::string_view op, const mx::array& a, mx::Stream s, auto move) {
  return lacks_float64(a, s) ? float64_of_bits(op, move(float64_bits(op, a, s)))
                             : move(a);
}

/**
 * On the CPU, a view of float64 as uint64 or back. Unlike MLX's, it follows a
 * shapeless compile and says why it has no derivative. On the GPU, a cast from
 * any other dtype to the bits of float64.
 */
class Float64Bits : public mx::UnaryPrimitive {
 public:
  Float64Bits(mx::Stream stream, std::string_view op)
      : UnaryPrimitive(stream),
        op_(op),
        is_view_(stream.device == mx::Device::cpu) {}

  void eval_cpu(const Arrays& inputs, mx::array& out) override;
  void eval_gpu(const Arrays& inputs, mx::array& out) override;
  SCATTER64_DEFINE_GRADS()
  SCATTER64_DEFINE_VMAP()

  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return {inputs[0].shape()};
  }

  bool is_equivalent(const mx::Primitive& other) const override {
    return is_view_ == static_cast<const Float64Bits&>(other).is_view_;
  }

  const char* name() const override {
    return is_view_ ? "ViewFloat64" : "WidenToFloat64";
  }

 private:
  [[noreturn]] void reject_derivative() const;

  std::string op_;
  bool is_view_;
};

} // namespace mlx_scatter64
