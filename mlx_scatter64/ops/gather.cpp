#include "mlx/ops.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

mx::array Gather::of(Call call) {
  return std::move(call).build([](Call& call) {
    auto selection = call.checked("fill_value");
    call.cast_updates();
    return call.add_node(
        std::make_shared<Gather>(call.s, call.spec),
        selection,
        {selection.shape},
        {call.inputs[kOperand].dtype()});
  })[0];
}

std::vector<int> Gather::sparse_inputs(const Arrays& inputs) const {
  // Otherwise a copy of the operand costs no more than this read does.
  if (element_count(Selection(inputs, spec_).shape) < inputs[kOperand].size()) {
    return {kOperand};
  }
  return {};
}

mx::array Ties::of(Call call) {
  return std::move(call).build([](Call& call) {
    auto selection = call.checked();
    call.cast_updates();
    for (auto input : {kOperand, kUpdates}) {
      call.inputs[input] = mx::stop_gradient(call.inputs[input], call.s);
    }
    return call.add_node(
        std::make_shared<Ties>(call.s, call.spec),
        selection,
        {selection.shape},
        {mx::bool_});
  })[0];
}

mx::array gather(
    const mx::array& x,
    Index index,
    const mx::array& fill_value,
    Options options,
    mx::StreamOrDevice s) {
  return Gather::of(
      Call::of(
          "gather",
          x,
          std::move(index),
          fill_value,
          Reduction::Set,
          std::move(options),
          s));
}

} // namespace mlx_scatter64
