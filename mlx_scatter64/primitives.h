#pragma once

#include <optional>
#include <string>

#include "mlx/primitives.h"
#include "mlx_scatter64/call.h"

#define SCATTER64_DEFINE_EVALS()                                             \
  void eval_cpu(                                                             \
      const std::vector<mx::array>& inputs, std::vector<mx::array>& outputs) \
      override;                                                              \
  void eval_gpu(                                                             \
      const std::vector<mx::array>& inputs, std::vector<mx::array>& outputs) \
      override;

// MLX's DEFINE_GRADS compiles only inside its own namespace.
#define SCATTER64_DEFINE_GRADS()                 \
  std::vector<mx::array> jvp(                    \
      const std::vector<mx::array>& primals,     \
      const std::vector<mx::array>& tangents,    \
      const std::vector<int>& argnums) override; \
  std::vector<mx::array> vjp(                    \
      const std::vector<mx::array>& primals,     \
      const std::vector<mx::array>& cotangents,  \
      const std::vector<int>& argnums,           \
      const std::vector<mx::array>& outputs) override;

namespace mlx_scatter64 {

/** What Scatter and Gather share. Inputs are in the order of `Input`. */
class Indexing : public mx::Primitive {
 public:
  std::pair<std::vector<mx::array>, std::vector<int>> vmap(
      const std::vector<mx::array>& inputs,
      const std::vector<int>& axes) override;
  std::vector<mx::Shape> output_shapes(
      const std::vector<mx::array>& inputs) override;
  bool is_equivalent(const mx::Primitive& other) const override;

  const char* name() const override {
    return spec_.is_atomic ? "Atomic64" : reduction_ ? "Scatter64" : "Gather64";
  }

  const IndexSpec& spec() const {
    return spec_;
  }

  /** None for a gather. */
  std::optional<Reduction> reduction() const {
    return reduction_;
  }

 protected:
  Indexing(
      mx::Stream stream,
      std::string_view op,
      IndexSpec spec,
      std::optional<Reduction> reduction)
      : Primitive(stream),
        op_(op),
        spec_(std::move(spec)),
        reduction_(reduction) {}

  /** The name that the user called, for the errors of transforms. */
  std::string op_;
  IndexSpec spec_;
  std::optional<Reduction> reduction_;
};

class Scatter : public Indexing {
 public:
  Scatter(
      mx::Stream stream,
      std::string_view op,
      IndexSpec spec,
      Reduction reduction)
      : Indexing(stream, op, std::move(spec), reduction) {}

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_GRADS()
};

class Gather : public Indexing {
 public:
  Gather(mx::Stream stream, std::string_view op, IndexSpec spec)
      : Indexing(stream, op, std::move(spec), std::nullopt) {}

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_GRADS()
};

} // namespace mlx_scatter64
