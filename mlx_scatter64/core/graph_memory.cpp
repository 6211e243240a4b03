#include "mlx_scatter64/core/graph_memory.h"

#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/core/capacity.h"
#include "mlx_scatter64/ops/primitives.h"
#include "mlx_scatter64/ops/segments.h"
#include "mlx_scatter64/transforms/pass_through.h"

namespace mlx_scatter64 {

namespace {

struct Budget {
  /** Of the nodes that a vmap may batch, and of the others. */
  double traced_bytes = 0;
  double other_bytes = 0;

  void check(std::string_view op) const {
    check_memory_with_threads(op, "This call", traced_bytes + other_bytes);
  }
};

// How an array lies in its buffer.
enum class Storage { Dense, Scalar, Strided };

// Adds up what the nodes of a graph allocate.
class Estimate {
 public:
  Estimate(std::string_view op, const Arrays& results, const Arrays& arguments)
      : op_(op) {
    for (auto& argument : arguments) {
      arguments_.insert(argument.id());
    }
    for (auto& result : results) {
      ++uses_[result.id()];
      list_nodes(result);
    }
    for (auto& node : nodes_) {
      add(node);
    }
    (most_is_traced_ ? budget.traced_bytes : budget.other_bytes) +=
        most_scratch_;
  }

  Budget budget;
  /** False if a vmap would batch just one primitive, which checks itself. */
  bool needs_check_of_batch = false;

 private:
  bool is_given(const mx::array& a) const {
    return a.status() != mx::array::unscheduled || !a.has_primitive() ||
        arguments_.contains(a.id());
  }

  // With inputs first. It has its own stack, as a list of lazy arrays among the
  // arguments brings in a graph of any depth.
  void list_nodes(const mx::array& result) {
    std::vector<std::pair<mx::array, size_t>> path{{result, 0}};
    while (!path.empty()) {
      auto [node, next] = path.back();
      ++path.back().second;
      if (is_given(node) || (next == 0 && !listed_.insert(node.id()).second)) {
        path.pop_back();
      } else if (next < node.inputs().size()) {
        ++uses_[node.inputs()[next].id()];
        path.emplace_back(node.inputs()[next], 0);
      } else {
        for (auto& sibling : node.siblings()) {
          listed_.insert(sibling.id());
        }
        nodes_.push_back(node);
        path.pop_back();
      }
    }
  }

  Storage storage_of(const mx::array& a) const {
    if (auto found = storage_.find(a.id()); found != storage_.end()) {
      return found->second;
    }
    if (a.status() != mx::array::unscheduled) {
      return a.data_size() == 1      ? Storage::Scalar
          : a.flags().row_contiguous ? Storage::Dense
                                     : Storage::Strided;
    }
    if (a.has_primitive() && is_named(a, {"Broadcast"})) {
      return a.inputs()[0].size() == 1 ? Storage::Scalar : Storage::Strided;
    }
    return a.size() == 1 ? Storage::Scalar : Storage::Dense;
  }

  // Empty if the node has a buffer of its own.
  std::optional<Storage> view_storage(const mx::array& node) const {
    if (node.inputs().empty()) {
      return std::nullopt;
    }
    auto& source = node.inputs()[0];
    auto storage = storage_of(source);
    if (is_named(
            node, {"Broadcast", "Transpose", "Slice", "Split", "AsStrided"})) {
      return storage == Storage::Scalar ? storage : Storage::Strided;
    }
    bool keeps_any = primitive_of<PassThrough>(node) ||
        is_named(node, {"StopGradient", "Copy", "Squeeze", "ExpandDims"}) ||
        (is_named(node, {"View", "ViewFloat64"}) &&
         node.itemsize() == source.itemsize());
    bool reshapes = is_named(node, {"Reshape", "Flatten", "Unflatten"});
    bool keeps_dense = reshapes || is_named(node, {"View", "Contiguous"});
    if (keeps_any || (keeps_dense && storage == Storage::Dense) ||
        (reshapes && storage == Storage::Scalar)) {
      return storage;
    }
    return std::nullopt;
  }

  // Whether `node` is sure to take over the buffer of `input`.
  bool takes_over(const mx::array& node, const mx::array& input) {
    return owners_.contains(input.id()) && uses_[input.id()] == 1 &&
        input.shape() == node.shape() && input.itemsize() == node.itemsize();
  }

  void add(const mx::array& node) {
    if (auto storage = view_storage(node)) {
      for (auto& output : node.outputs()) {
        storage_[output.id()] = *storage;
      }
      return;
    }
    auto& inputs = node.inputs();
    auto* call = primitive_of<Indexing>(node);
    auto* ours = primitive_of<Planned>(node);
    bool is_scan = is_named(node, {"CumSum", "CumMax", "Scan"});
    bool is_elementwise = !ours && !is_scan && !inputs.empty() &&
        node.siblings().empty() && inputs[0].shape() == node.shape() &&
        !is_named(node, {"Full", "Contiguous"});
    if (is_elementwise && std::ranges::all_of(inputs, [&](auto& input) {
          return storage_of(input) == Storage::Scalar;
        })) {
      storage_[node.id()] = Storage::Scalar;
      return;
    }
    double bytes = 0;
    for (auto& output : node.outputs()) {
      owners_.insert(output.id());
      storage_[output.id()] = Storage::Dense;
      bytes += element_count(output.shape()) * output.itemsize();
    }
    for (size_t n = 0; n < inputs.size(); ++n) {
      // A copy of an input that is not dense may outlast the node.
      bool needs_dense = (is_scan && n == 0) || primitive_of<Segmented>(node) ||
          (primitive_of<Exponentials>(node) && n == kUpdates);
      if (needs_dense && storage_of(inputs[n]) != Storage::Dense) {
        bytes += element_count(inputs[n].shape()) * inputs[n].itemsize();
      }
    }
    // Only a loop over dense or scalar inputs writes in place.
    bool is_in_place =
        is_elementwise &&
        std::ranges::any_of(
            inputs, [&](auto& a) { return takes_over(node, a); }) &&
        std::ranges::none_of(inputs, [&](auto& input) {
          return storage_of(input) == Storage::Strided;
        });
    if (primitive_of<Updating>(node)) {
      auto& operand = inputs[kOperand];
      is_in_place = takes_over(node, operand) ||
          (is_given(operand) && may_be_donated(operand) && !node.is_tracer());
    }
    double own_bytes = element_count(node.shape()) * node.itemsize();
    bytes -= is_in_place ? own_bytes : 0;
    check_buffer(
        op_,
        [] { return "This call"; },
        is_in_place ? 0 : own_bytes,
        node.primitive().stream());
    (node.is_tracer() ? budget.traced_bytes : budget.other_bytes) += bytes;
    needs_check_of_batch |= node.is_tracer() && (!call || ++traced_calls_ > 1);
    // The CPU frees a primitive's scratch before the next one runs. A command
    // buffer holds it until it completes.
    auto buffers = ours ? scratch_of(*ours, inputs) : std::vector<double>{};
    auto scratch = std::reduce(buffers.begin(), buffers.end());
    if (node.primitive().device() == mx::Device::gpu) {
      (node.is_tracer() ? budget.traced_bytes : budget.other_bytes) += scratch;
    } else if (scratch > most_scratch_) {
      most_scratch_ = scratch;
      most_is_traced_ = node.is_tracer();
    }
  }

  std::string_view op_;
  std::unordered_set<uintptr_t> arguments_, listed_, owners_;
  std::unordered_map<uintptr_t, int> uses_;
  std::unordered_map<uintptr_t, Storage> storage_;
  Arrays nodes_;
  int traced_calls_ = 0;
  double most_scratch_ = 0;
  bool most_is_traced_ = false;
};

// Checks a budget again when a vmap multiplies it.
class MemoryCheck : public PassThrough {
 public:
  MemoryCheck(mx::Stream s, std::string_view op, Budget budget)
      : PassThrough(s), op_(op), budget_(budget) {}

  static mx::array on(const mx::array& a, std::string_view op, Budget budget) {
    if (!a.has_primitive() || !a.is_tracer()) {
      return a;
    }
    auto s = a.primitive().stream();
    return passed_through(std::make_shared<MemoryCheck>(s, op, budget), {a});
  }

  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    auto budget = budget_;
    budget.traced_bytes *= axes[0] < 0 ? 1 : inputs[0].shape(axes[0]);
    budget.check(op_);
    return {{on(inputs[0], op_, budget)}, axes};
  }

  bool is_equivalent(const mx::Primitive&) const override {
    return true;
  }

  SCATTER64_DEFINE_NAME("MemoryCheck")

 private:
  std::string op_;
  Budget budget_;
};

} // namespace

Arrays
within_memory(std::string_view op, Arrays results, const Arrays& arguments) {
  Estimate estimate(op, results, arguments);
  estimate.budget.check(op);
  if (estimate.needs_check_of_batch) {
    for (auto& result : results) {
      result = MemoryCheck::on(result, op, estimate.budget);
    }
  }
  return results;
}

} // namespace mlx_scatter64
