// The nodes that the ops on an index add to MLX's graph. Their evaluation is in
// backend/, and their vmap and derivative rules are in transforms/.
//
// Each class has the op that makes it, as a static function of a Call.

#pragma once

#include "mlx_scatter64/backend/common/layout.h"
#include "mlx_scatter64/core/primitive.h"
#include "mlx_scatter64/ops/call.h"

namespace mlx_scatter64 {

namespace cpu {
struct Task;
}

#define SCATTER64_DEFINE_OP(text)            \
  SCATTER64_DEFINE_NAME(text)                \
  Arrays rebuilt(Call call) const override { \
    return {of(std::move(call))};            \
  }

#define SCATTER64_DEFINE_UPDATING(text) \
  using Updating::Updating;             \
  SCATTER64_DEFINE_OP(text)             \
  cpu::Task cpu_task(const Arrays& inputs, Layout layout) const override;

/** What they all share. Inputs are in the order of `Input`. */
class Indexing : public Planned {
 public:
  Indexing(mx::Stream stream, CallSpec spec)
      : Planned(stream, spec.options.name), spec_(std::move(spec)) {}

  SCATTER64_DEFINE_VMAP()
  double work(const Arrays& inputs) const override;
  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override;
  bool is_equivalent(const mx::Primitive& other) const override;

  bool needs_dense_inputs() const override {
    return false;
  }

  /** The same op on other arguments. */
  virtual Arrays rebuilt(Call call) const = 0;

  const CallSpec& spec() const {
    return spec_;
  }

 protected:
  CallSpec spec_;
};

/** Reads the selection. Its updates are what a dropped index gives. */
class Gather : public Indexing {
 public:
  using Indexing::Indexing;
  static mx::array of(Call call);

  SCATTER64_DEFINE_OP("Gather64")
  SCATTER64_DEFINE_GRADS()
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override;
  void eval_gpu(const Arrays& inputs, Arrays& outputs) override;
  metal::Plan plan(const Arrays& inputs) const override;
  std::vector<int> sparse_inputs(const Arrays& inputs) const override;
};

/**
 * A gather that compares. It gives a bool for each update: whether that is
 * kept, and ties with its slot as kernels/shared/ties.h defines.
 */
class Ties : public Gather {
 public:
  using Gather::Gather;
  static mx::array of(Call call);

  SCATTER64_DEFINE_OP("Ties")
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override;
  metal::Plan plan(const Arrays& inputs) const override;
};

/**
 * Its result starts as the operand, whose buffer it may take over. Its plan and
 * its task leave out any copy of the operand.
 */
class Updating : public Indexing {
 public:
  using Indexing::Indexing;

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override;
  void eval_gpu(const Arrays& inputs, Arrays& outputs) override;
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;

  int in_place_outputs() const override {
    return 1;
  }

  /** These give zeros, which suits integers. */
  SCATTER64_DEFINE_GRADS()

  /** `layout` is that of a scatter with these inputs. */
  virtual cpu::Task cpu_task(const Arrays& inputs, Layout layout) const = 0;
};

class Scatter : public Updating {
 public:
  static mx::array of(Call call);

  SCATTER64_DEFINE_UPDATING("Scatter64")
  SCATTER64_DEFINE_GRADS()
  metal::Plan plan(const Arrays& inputs) const override;
};

/**
 * A compare-and-swap has the expected values as its last input. An
 * InPlaceResult follows its first output.
 */
class Atomic : public Updating {
 public:
  static Arrays of(Call call);

  SCATTER64_DEFINE_UPDATING("Atomic64")
  metal::Plan plan(const Arrays& inputs) const override;

  bool is_equivalent(const mx::Primitive&) const override {
    return false;
  }
};

/** Its last input counts each slot's updates. of() adds it if absent. */
class FloatMean : public Updating {
 public:
  static mx::array of(Call call);

  SCATTER64_DEFINE_UPDATING("FloatMean")
  SCATTER64_DEFINE_GRADS()
  metal::Plan plan(const Arrays& inputs) const override;
};

// The rest are fused forms of ops that are also defined by simpler ones. As in
// MLX, a backend's use_fallback() says which to use.

class IntegerMean : public Updating {
 public:
  static mx::array of(Call call);
  static bool use_fallback(const Call& call);

  SCATTER64_DEFINE_UPDATING("IntegerMean")
};

/** Its reduction is Maximum or Minimum, and its operand is int64 full of -1. */
class ArgExtremum : public Updating {
 public:
  static mx::array of(Call call);
  static bool use_fallback(const Call& call);

  SCATTER64_DEFINE_UPDATING("ArgExtremum")
};

/**
 * The operand holds a *shift* for each slot, which no update of that slot
 * exceeds. An update's term is exp(update - shift), or 0 if it is dropped or
 * the shift is minus infinity. The first output is each slot's sum of terms,
 * with 1 in place of 0. The second has the terms, with 0 in place of 1. Neither
 * has a derivative.
 *
 * With `normalizes`, the operand gives only a shape, and the op picks its
 * own shifts. The second output then has each term's share of its slot's sum,
 * and the first is only scratch.
 */
class Exponentials : public Indexing {
 public:
  Exponentials(mx::Stream stream, CallSpec spec, bool normalizes)
      : Indexing(stream, std::move(spec)), normalizes_(normalizes) {}
  static Arrays of(Call call, bool normalizes);

  SCATTER64_DEFINE_NAME("Exponentials")
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override;
  void eval_gpu(const Arrays& inputs, Arrays& outputs) override;
  metal::Plan plan(const Arrays& inputs) const override;

  bool is_equivalent(const mx::Primitive&) const override {
    return false;
  }

  Arrays rebuilt(Call call) const override {
    return of(std::move(call), normalizes_);
  }

 private:
  bool normalizes_;
};

/** Like mx::max of integers, which on the CPU has one thread and no vectors. */
mx::array
greatest(const std::string& op, const mx::array& a, mx::StreamOrDevice s);

} // namespace mlx_scatter64
