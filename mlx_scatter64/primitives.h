// The nodes that a scatter or a gather adds to MLX's graph, and what our other
// primitives share with them. Their evaluation is in backend/, and their vmap
// and derivative rules are in transforms/.

#pragma once

#include <string>

#include "mlx/primitives.h"
#include "mlx_scatter64/backend/common/strategy.h"
#include "mlx_scatter64/call.h"
#include "mlx_scatter64/validation.h"

#define SCATTER64_DEFINE_EVALS()                                             \
  void eval_cpu(                                                             \
      const std::vector<mx::array>& inputs, std::vector<mx::array>& outputs) \
      override;                                                              \
  void eval_gpu(                                                             \
      const std::vector<mx::array>& inputs, std::vector<mx::array>& outputs) \
      override;

// MLX's DEFINE_VMAP and DEFINE_GRADS compile only inside its own namespace.
#define SCATTER64_DEFINE_VMAP()                                           \
  std::pair<std::vector<mx::array>, std::vector<int>> vmap(               \
      const std::vector<mx::array>& inputs, const std::vector<int>& axes) \
      override;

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

/**
 * The base of a primitive that is built for the present shapes. `Spec` is all
 * that it needs besides its arrays and its stream. Most have several outputs,
 * so none has `is_equivalent`: see that of Indexing.
 */
template <typename Spec>
class FixedShapes : public mx::Primitive {
 public:
  FixedShapes(mx::Stream stream, std::string_view op, Spec spec)
      : Primitive(stream), op_(op), spec_(std::move(spec)) {}

  std::vector<mx::Shape> output_shapes(const std::vector<mx::array>&) override {
    reject_shapeless(op_);
  }

  const Spec& spec() const {
    return spec_;
  }

 protected:
  std::string op_;
  Spec spec_;
};

/** What every kind of call shares. Inputs are in the order of `Input`. */
class Indexing : public mx::Primitive {
 public:
  SCATTER64_DEFINE_VMAP()
  std::vector<mx::Shape> output_shapes(
      const std::vector<mx::array>& inputs) override;
  bool is_equivalent(const mx::Primitive& other) const override;

  const CallSpec& spec() const {
    return spec_;
  }

 protected:
  Indexing(mx::Stream stream, std::string_view op, CallSpec spec)
      : Primitive(stream), op_(op), spec_(std::move(spec)) {}

  /** The name that the user called, for the errors of transforms. */
  std::string op_;
  CallSpec spec_;
};

/** A scatter or an atomic. */
class Scatter : public Indexing {
 public:
  Scatter(
      mx::Stream stream,
      std::string_view op,
      CallSpec spec,
      StrategyRequest request = {})
      : Indexing(stream, op, std::move(spec)), request_(request) {}

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_GRADS()
  bool is_equivalent(const mx::Primitive& other) const override;

  const char* name() const override {
    return spec_.returns_old_values() ? "Atomic64" : "Scatter64";
  }

  StrategyRequest request() const {
    return request_;
  }

 private:
  StrategyRequest request_;
};

/** A gather, or a search for ties. */
class Gather : public Indexing {
 public:
  Gather(mx::Stream stream, std::string_view op, CallSpec spec)
      : Indexing(stream, op, std::move(spec)) {}

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_GRADS()

  const char* name() const override {
    return spec_.kind == CallKind::Ties ? "Ties" : "Gather64";
  }
};

class Softmax : public Indexing {
 public:
  Softmax(mx::Stream stream, std::string_view op, CallSpec spec)
      : Indexing(stream, op, std::move(spec)) {}

  SCATTER64_DEFINE_EVALS()

  const char* name() const override {
    return "SegmentSoftmax";
  }
};

} // namespace mlx_scatter64
