#include "mlx_scatter64/inspection.h"

#include <set>

#include "mlx/transforms.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/in_place.h"
#include "mlx_scatter64/ops/lasting_table.h"
#include "mlx_scatter64/ops/nonzero.h"
#include "mlx_scatter64/ops/primitives.h"
#include "mlx_scatter64/ops/segments.h"

namespace mlx_scatter64 {

namespace {

// A float64 result of the GPU, or an atomic's, is a view of the node that
// computes it.
const mx::array& behind_view(const mx::array& result) {
  bool is_view = primitive_of<InPlaceResult>(result) ||
      (primitive_of<Float64Bits>(result) && result.dtype() == mx::float64);
  return is_view ? result.inputs()[0] : result;
}

// The ops on grouped entries reshape their arrays.
const mx::array& behind_reshapes(const mx::array& a) {
  bool is_view = a.has_primitive() &&
      is_named(a,
               {"Reshape", "Squeeze", "ExpandDims", "Guard", "StopGradient"});
  return is_view ? behind_reshapes(a.inputs()[0]) : a;
}

// The node's op again, with that request.
mx::array requesting(const mx::array& node, StrategyRequest request) {
  auto& primitive = *primitive_of<Updating>(node);
  Call call{primitive.spec(), node.inputs(), primitive.stream()};
  call.spec.request = request;
  return primitive.rebuilt(std::move(call))[0];
}

bool can_force(const mx::array& node, Strategy strategy) {
  try {
    return primitive_of<Updating>(node) && node.siblings().empty() &&
        strategy_of(requesting(node, {strategy})) == strategy;
  } catch (const StrategyError&) {
    return false;
  }
}

} // namespace

metal::Plan metal_plan(const mx::array& result) {
  auto& node = behind_view(behind_reshapes(result));
  auto* primitive = primitive_of<Planned>(node);
  if (!primitive) {
    throw std::invalid_argument(
        "[Scatter64] Pass the result of a scatter before it is evaluated.");
  }
  auto& inputs = node.inputs();
  metal::Plan plan;
  auto prepend = [&](const metal::Plan& earlier) {
    plan.passes.insert(
        plan.passes.begin(), earlier.passes.begin(), earlier.passes.end());
  };
  if (primitive->work(inputs) > 0) {
    plan = primitive->plan(inputs);
    plan = primitive_of<Updating>(node)
        ? metal::plan_copy(inputs[kOperand], plan)
        : plan;
  }
  auto& values = inputs[primitive_of<Indexing>(node) ? kUpdates : 0];
  auto* cast = primitive_of<Float64Bits>(values);
  if (cast && cast->device() == mx::Device::gpu && values.size() > 0) {
    prepend(metal::plan_widening(values.inputs()[0]));
  } else if (primitive_of<MarkNonzero>(values)) {
    prepend(metal_plan(values));
  }
  std::set<mx::Primitive*> earlier;
  for (auto& input : inputs) {
    auto& source = behind_view(behind_reshapes(input));
    Planned* own = primitive_of<Segmented>(source);
    own = own ? own : primitive_of<TableOp>(source);
    if (own && earlier.insert(own).second) {
      prepend(metal_plan(input));
    }
  }
  return plan;
}

std::optional<Strategy> strategy_of(const mx::array& result) {
  auto& node = behind_view(result);
  auto* primitive = primitive_of<Updating>(node);
  auto& inputs = node.inputs();
  if (!primitive || primitive->work(inputs) == 0) {
    return std::nullopt;
  }
  mx::eval(inputs);
  if (primitive->device() == mx::Device::gpu) {
    return primitive->plan(inputs).strategy;
  }
  auto& spec = primitive->spec();
  auto task = primitive->cpu_task(
      inputs, scatter_layout(inputs, spec, Selection(inputs, spec)));
  bool has_one_range = task.split.strategy == Strategy::Partitioned &&
      task.split.ranges(task.nest).size() == 1;
  return has_one_range ? Strategy::Serial : task.split.strategy;
}

std::vector<Strategy> possible_strategies(const mx::array& result) {
  std::vector<Strategy> possible;
  for (auto& [strategy, name] : kStrategyNames) {
    if (can_force(behind_view(result), strategy)) {
      possible.push_back(strategy);
    }
  }
  return possible;
}

mx::array with_strategy(const mx::array& result, Strategy strategy) {
  auto& node = behind_view(result);
  if (!can_force(node, strategy)) {
    fail(
        "with_strategy",
        "That strategy cannot run this call. Pick one of "
        "possible_strategies().");
  }
  auto forced = requesting(node, {strategy});
  return &node == &result ? forced : float64_of_bits("with_strategy", forced);
}

} // namespace mlx_scatter64
