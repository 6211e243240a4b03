#include "mlx_scatter64/ops/call.h"

#include "mlx/ops.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/core/reductions.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"
#include "mlx_scatter64/ops/segments.h"

namespace mlx_scatter64 {

namespace {

// Such a node has checked its own memory, and most calls are just one.
bool is_single_node(const mx::array& result, const Arrays& inputs) {
  auto is_ready = [](auto& node, auto& given) {
    return node.id() == given.id() || node.size() == 1;
  };
  return primitive_of<Indexing>(result) &&
      std::ranges::equal(result.inputs(), inputs, is_ready);
}

std::string purpose_of(const Selection& selection, const Arrays& inputs) {
  return text_of(
      "Selecting shape ",
      selection.shape,
      " from an array of shape ",
      inputs[kOperand].shape());
}

} // namespace

Call Call::of(
    const char* name,
    const mx::array& x,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    Options options,
    mx::StreamOrDevice s) {
  if (options.name.empty()) {
    options.name = name;
  }
  if (index.arrays.size() != index.array_count()) {
    fail(
        options.name,
        "The index has ",
        index.arrays.size(),
        " arrays. Give it one for each of its ",
        index.array_count(),
        " entries that take one.");
  }
  auto stream = checked_stream(options.name, s);
  Arrays inputs{x, updates};
  inputs.insert(inputs.end(), index.arrays.begin(), index.arrays.end());
  inputs.insert(inputs.end(), index.masks.begin(), index.masks.end());
  int mask_count = index.masks.size();
  return {
      {reduction, std::move(index), std::move(options), mask_count},
      std::move(inputs),
      stream};
}

void Call::cast_updates() {
  auto dtype = inputs[kOperand].dtype();
  if (auto& updates = inputs[kUpdates]; updates.dtype() != dtype) {
    updates = mx::astype(guarded(updates, s), dtype, s);
  }
}

Arrays Call::build(Arrays (*build)(Call&), bool widens) && {
  auto given = inputs;
  bool needs_bits = lacks_float64(inputs[kOperand], s);
  if (needs_bits) {
    spec.is_float64_bits = true;
    inputs[kOperand] = float64_bits(op(), inputs[kOperand], s);
    if (!widens) {
      inputs[kUpdates] = float64_bits(op(), inputs[kUpdates], s);
    }
  }
  auto outputs = build(*this);
  if (!is_single_node(outputs[kResult], given)) {
    outputs = within_memory(op(), std::move(outputs), given);
  }
  if (needs_bits && outputs[kResult].dtype() == mx::uint64) {
    outputs[kResult] = float64_of_bits(op(), outputs[kResult]);
  }
  return outputs;
}

Arrays Call::add_node(
    std::shared_ptr<Planned> primitive,
    const Selection& selection,
    std::vector<mx::Shape> shapes,
    std::vector<mx::Dtype> dtypes) const {
  // Most calls are too small to be worth resolving the index again.
  double work = std::max(
      element_count(selection.shape), element_count(inputs[kOperand].shape()));
  if (work * kMaxScratchBytesPerElement >= kUncheckedBytes) {
    check_capacity(*primitive, inputs, shapes, dtypes, [&] {
      return purpose_of(selection, inputs);
    });
  }
  return mx::array::make_arrays(
      std::move(shapes), dtypes, std::move(primitive), inputs);
}

Call Call::with(
    Reduction reduction,
    const mx::array& x,
    const mx::array& updates) const {
  Call other{
      {reduction, spec.index, spec.options, spec.mask_count},
      {inputs.begin(), inputs.begin() + spec.first_extra_input()},
      s};
  other.spec.options.has_fixed_shapes = true;
  other.inputs[kOperand] = x;
  other.inputs[kUpdates] = updates;
  return other;
}

Call Call::only_where(const mx::array& mask) const {
  auto other = with(spec.reduction, inputs[kOperand], inputs[kUpdates]);
  other.inputs.erase(other.inputs.end() - spec.mask_count, other.inputs.end());
  other.inputs.push_back(mask);
  other.spec.mask_count = 1;
  return other;
}

mx::array Call::reduce(
    Reduction reduction,
    const mx::array& into,
    const mx::array& values) const {
  return Scatter::of(with(reduction, into, values));
}

mx::array Call::read(const mx::array& slots, const mx::array& fill) const {
  return Gather::of(with(Reduction::Set, slots, fill));
}

mx::array Call::filled(const mx::array& value, const mx::Shape& shape) const {
  return moved(op(), guarded(value, s), s, [&](auto a) {
    return mx::broadcast_to(a, shape, s);
  });
}

mx::array Call::reduce_by_slot(Reduction reduction, const mx::array& values)
    const {
  if (reduction == Reduction::Add) {
    auto call = with(reduction, values, values);
    auto& shape = inputs[kOperand].shape();
    if (auto sums = reduced_by_grouping(call, shape, SegmentReduction::Sum)) {
      return *sums;
    }
  }
  return reduce(
      reduction, in_every_slot(identity_of(reduction, values.dtype())), values);
}

double Indexing::work(const Arrays& inputs) const {
  double slots = element_count(inputs[kOperand].shape());
  double updates = element_count(Selection(inputs, spec_).shape);
  // A scatter into an empty array runs nothing, however many updates it drops.
  bool is_idle =
      updates == 0 || (slots == 0 && !dynamic_cast<const Gather*>(this));
  return is_idle ? 0 : std::max(slots, updates);
}

// Only a scatter and a gather can be without fixed shapes.
std::vector<mx::Shape> Indexing::output_shapes(const Arrays& inputs) {
  if (spec_.options.has_fixed_shapes) {
    reject_shapeless(op());
  }
  bool reads = dynamic_cast<Gather*>(this);
  auto selection =
      Call{spec_, inputs, stream()}.checked(reads ? "fill_value" : "updates");
  std::vector shapes{reads ? selection.shape : inputs[kOperand].shape()};
  check_capacity(*this, inputs, shapes, {inputs[kOperand].dtype()}, [&] {
    return purpose_of(selection, inputs);
  });
  return shapes;
}

bool Indexing::is_equivalent(const mx::Primitive& other) const {
  return spec_ == static_cast<const Indexing&>(other).spec_;
}

} // namespace mlx_scatter64
