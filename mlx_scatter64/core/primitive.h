// The base of every primitive that runs a kernel of ours.

#pragma once

#include <algorithm>

#include "mlx/primitives.h"
#include "mlx_scatter64/core/spec.h"

// MLX's DEFINE_VMAP and DEFINE_GRADS compile only inside its own namespace.
#define SCATTER64_DEFINE_VMAP()             \
  std::pair<Arrays, std::vector<int>> vmap( \
      const Arrays& inputs, const std::vector<int>& axes) override;

#define SCATTER64_DEFINE_GRADS()                 \
  Arrays jvp(                                    \
      const Arrays& primals,                     \
      const Arrays& tangents,                    \
      const std::vector<int>& argnums) override; \
  Arrays vjp(                                    \
      const Arrays& primals,                     \
      const Arrays& cotangents,                  \
      const std::vector<int>& argnums,           \
      const Arrays& outputs) override;

#define SCATTER64_DEFINE_NAME(text)   \
  const char* name() const override { \
    return text;                      \
  }

// What a class that derives from Planned usually declares.
#define SCATTER64_DEFINE_PLANNED(text)                           \
  SCATTER64_DEFINE_NAME(text)                                    \
  SCATTER64_DEFINE_VMAP()                                        \
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override; \
  metal::Plan plan(const Arrays& inputs) const override;

namespace mlx_scatter64 {

namespace metal {
struct Plan;
}

/**
 * Each backend can say what such a primitive will allocate, before its inputs
 * are evaluated. Most have several outputs, so few have `is_equivalent`: when
 * mx.compile merges two such nodes, it can keep the later one, and then fail on
 * a node that comes before it.
 */
class Planned : public mx::Primitive {
 public:
  Planned(mx::Stream stream, std::string op)
      : Primitive(stream), op_(std::move(op)) {}

  /** The GPU's passes. An op that has none is made of other ops there. */
  virtual metal::Plan plan(const Arrays& inputs) const;

  /** The sizes of the buffers that eval_cpu() allocates besides the outputs. */
  virtual std::vector<double> cpu_scratch(const Arrays&) const {
    return {};
  }

  /** Scratch is at most kMaxScratchBytesPerElement times this. */
  virtual double work(const Arrays& inputs) const;

  /** If true, an input that is not row-contiguous is copied first. */
  virtual bool needs_dense_inputs() const {
    return true;
  }

  /** This many outputs start as the first inputs, and may take them over. */
  virtual int in_place_outputs() const {
    return 0;
  }

  /**
   * The inputs of which it reads only a part. A program may update one of them
   * next, so they get stand-ins. See backend/common/stand_ins.h.
   */
  virtual std::vector<int> sparse_inputs(const Arrays&) const {
    return {};
  }

  /** Gives the outputs their buffers, and runs plan(). */
  void eval_gpu(const Arrays& inputs, Arrays& outputs) override;

  /** Rejects a shapeless compile. */
  std::vector<mx::Shape> output_shapes(const Arrays&) override;

  /** The name that the user called, with which errors begin. */
  const std::string& op() const {
    return op_;
  }

 private:
  std::string op_;
};

template <typename Primitive>
Primitive* primitive_of(const mx::array& a) {
  return dynamic_cast<Primitive*>(a.primitive_ptr().get());
}

/**
 * MLX does not export the types of its primitives, so they are known by name.
 * It compares only the first word, as in "View uint64".
 */
inline bool is_named(
    const mx::array& a,
    std::initializer_list<std::string_view> names) {
  std::string_view name = a.primitive().name();
  return std::ranges::count(names, name.substr(0, name.find(' '))) > 0;
}

} // namespace mlx_scatter64
