#include "mlx_scatter64/inspection.h"

#include "mlx/transforms.h"
#include "mlx_scatter64/backend/cpu/split.h"
#include "mlx_scatter64/backend/metal/planner/copy.h"
#include "mlx_scatter64/backend/metal/planner/keys.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace {

template <typename Primitive>
Primitive* primitive_of(const mx::array& result) {
  return dynamic_cast<Primitive*>(result.primitive_ptr().get());
}

// A float64 result of the GPU is a view of the node that computes it.
const mx::array& behind_view(const mx::array& result) {
  bool is_view =
      primitive_of<Float64Bits>(result) && result.dtype() == mx::float64;
  return is_view ? result.inputs()[0] : result;
}

// For the primitives of keys.h and nonzero.h.
std::optional<metal::Plan> plan_of_search(const mx::array& node) {
  auto& inputs = node.inputs();
  if (auto* call = primitive_of<Group>(node)) {
    return metal::plan_group(inputs[kKeys], call->spec());
  } else if (primitive_of<Lookup>(node)) {
    return metal::plan_lookup(inputs[kKeys], inputs[kQueries]);
  } else if (auto* call = primitive_of<MarkNonzero>(node)) {
    return metal::plan_marks(inputs[0], call->spec());
  } else if (auto* call = primitive_of<ListMarked>(node)) {
    auto plan = plan_of_search(inputs[0]).value_or(metal::Plan{});
    auto lists = metal::plan_lists(inputs[0], call->spec()).passes;
    plan.passes.insert(plan.passes.end(), lists.begin(), lists.end());
    return plan;
  }
  return std::nullopt;
}

// The strategy that `node` would use, if it has one.
std::optional<Strategy> used_strategy(
    const mx::array& node,
    StrategyRequest request) {
  auto* call = primitive_of<Scatter>(node);
  if (!call) {
    return std::nullopt;
  }
  auto& inputs = node.inputs();
  auto& spec = call->spec();
  Selection selection(inputs, spec);
  if (node.size() == 0 || selection.is_empty()) {
    return std::nullopt;
  }
  mx::eval(inputs);
  if (call->device() == mx::Device::gpu) {
    return metal::plan_scatter(
               inputs, spec, selection, metal::OperandIs::Donated, request)
        .strategy;
  }
  auto job =
      cpu::scatter_job(scatter_layout(inputs, spec, selection), inputs, spec);
  auto split = cpu::split_scatter(job, inputs[kOperand], spec, request);
  bool has_one_range =
      split.strategy == Strategy::Partitioned && split.ranges(job).size() == 1;
  return has_one_range ? Strategy::Serial : split.strategy;
}

bool can_force(const mx::array& node, Strategy strategy) {
  try {
    return node.siblings().empty() &&
        used_strategy(node, {strategy}) == strategy;
  } catch (const StrategyError&) {
    return false;
  }
}

} // namespace

metal::Plan metal_plan(const mx::array& result) {
  if (auto plan = plan_of_search(result)) {
    return *plan;
  }
  auto& node = behind_view(result);
  auto* call = primitive_of<Indexing>(node);
  if (!call) {
    throw std::invalid_argument(
        "[Scatter64] Pass the result of a scatter before it is evaluated.");
  }
  auto& inputs = node.inputs();
  auto& spec = call->spec();
  Selection selection(inputs, spec);
  metal::Plan plan;
  if (result.size() > 0 && !selection.is_empty()) {
    auto* scatter = primitive_of<Scatter>(node);
    plan = scatter ? metal::plan_scatter(
                         inputs,
                         spec,
                         selection,
                         metal::OperandIs::ToBeCopied,
                         scatter->request())
                   : metal::plan_gather(inputs, spec);
  }
  auto& updates = inputs[kUpdates];
  auto* cast = primitive_of<Float64Bits>(updates);
  if (cast && cast->device() == mx::Device::gpu && updates.size() > 0) {
    plan.passes.insert(
        plan.passes.begin(), metal::widening_pass(updates.inputs()[0]));
  }
  return plan;
}

std::optional<Strategy> strategy_of(const mx::array& result) {
  auto& node = behind_view(result);
  auto* call = primitive_of<Scatter>(node);
  return call ? used_strategy(node, call->request()) : std::nullopt;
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
    std::string wanted, possible;
    for (auto& [each, name] : kStrategyNames) {
      wanted += each == strategy ? name : "";
      if (can_force(node, each)) {
        possible += (possible.empty() ? "" : ", ") + std::string(name);
      }
    }
    throw std::invalid_argument(
        "[with_strategy] " + wanted + " cannot run this call. It can take: " +
        (possible.empty() ? "none" : possible) + ".");
  }
  auto& call = *primitive_of<Scatter>(node);
  mx::array forced(
      node.shape(),
      node.dtype(),
      std::make_shared<Scatter>(
          call.stream(), call.name(), call.spec(), StrategyRequest{strategy}),
      node.inputs());
  return &node == &result ? forced : float64_of_bits(call.name(), forced);
}

} // namespace mlx_scatter64
