// The arguments of an op on an index, and what every such op does with them.

#pragma once

#include "mlx_scatter64/core/capacity.h"
#include "mlx_scatter64/core/validation.h"

namespace mlx_scatter64 {

struct Call {
  CallSpec spec;
  /** In the order of `Input`. */
  Arrays inputs;
  mx::Stream s;

  /** From the arguments of a public op, whose own name is `name`. */
  static Call of(
      const char* name,
      const mx::array& x,
      Index index,
      const mx::array& updates,
      Reduction reduction,
      Options options,
      mx::StreamOrDevice s);

  const std::string& op() const {
    return spec.options.name;
  }

  /** Checks the dtypes and shapes. Errors call the arguments by these names. */
  Selection checked(const char* updates = "updates", const char* mask = "where")
      const {
    return checked_selection(inputs, spec, s, updates, mask);
  }

  /** Casts the updates to the operand's dtype. */
  void cast_updates();

  /**
   * Runs `build`, and checks the memory of all that it adds to the graph. On
   * the GPU it gets a float64 operand as bits, and its updates too if not
   * `widens`.
   */
  Arrays build(Arrays (*build)(Call&), bool widens = false) &&;

  /** Adds the node of `primitive`, if there is room for what it allocates. */
  Arrays add_node(
      std::shared_ptr<Planned> primitive,
      const Selection& selection,
      std::vector<mx::Shape> shapes,
      std::vector<mx::Dtype> dtypes) const;

  // For an op or a rule that is made of other calls on the same index.

  /** Another call with the same index, masks and options. */
  Call with(Reduction reduction, const mx::array& x, const mx::array& updates)
      const;

  /** The same call, with `mask` in place of its masks. */
  Call only_where(const mx::array& mask) const;

  mx::array reduce(
      Reduction reduction,
      const mx::array& into,
      const mx::array& values) const;
  mx::array read(const mx::array& slots, const mx::array& fill) const;

  mx::array read(const mx::array& slots, int fill = 0) const {
    return read(slots, mx::array(fill, slots.dtype()));
  }

  /** A scalar, broadcast to that shape. */
  mx::array filled(const mx::array& value, const mx::Shape& shape) const;

  mx::array in_every_slot(const mx::array& value) const {
    return filled(value, inputs[kOperand].shape());
  }

  /** An empty slot gets the reduction's identity. */
  mx::array reduce_by_slot(Reduction reduction, const mx::array& values) const;
};

} // namespace mlx_scatter64
