#include "mlx_scatter64/ops/segments.h"

#include "mlx/ops.h"
#include "mlx_scatter64/core/reductions.h"
#include "mlx_scatter64/ops/call.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/transforms/tracing.h"

namespace mlx_scatter64 {

namespace {

using mx::array;

// The accuracy of the totals depends on the first limit. The others keep a
// GPU's offsets into its arrays and its scratch within 32 bits.
constexpr double kMaxCount = 0x1p30;
constexpr double kMaxElements = 0x1p32;
constexpr double kMaxEntryElements = 0x1p36;

// The kernels read integers of 32 and 64 bits. A negative one stays negative.
array at_least_32_bits(const array& integers, mx::Stream s) {
  return integers.itemsize() < 4
      ? mx::astype(guarded(integers, s), mx::int32, s)
      : integers;
}

// `call` with only that array.
SegmentCall only(const SegmentCall& call, SegmentInput input) {
  auto spec = SegmentSpec{
      .op = call.spec.op,
      .entries = call.spec.entries,
      .targets = call.spec.targets,
      .wraps = call.spec.wraps};
  return SegmentCall{spec, call.s}.with(input, call[input]);
}

// `shapes` leave out the batch. With nothing to do, the outputs hold `fill`.
template <typename Primitive>
Arrays node_of(
    SegmentCall call,
    std::vector<mx::Shape> shapes,
    const array& fill,
    bool has_work) {
  int batch = call.batch(), entries = call.spec.entries;
  int rows = std::max(call.spec.targets, call.spec.sources);
  int64_t heads = 1, channels = 1;
  if (call.has(kSourceRows)) {
    heads = call[kSourceRows].shape(2);
    channels = call[kSourceRows].shape(3);
  }
  // These two also serve scatters, which take twice as many entries and rows.
  bool serves_scatter = std::is_same_v<Primitive, ExpandOffsets> ||
      std::is_same_v<Primitive, CleanOffsets>;
  if (!SegmentCall::fits(
          batch / (serves_scatter ? 2.0 : 1.0),
          entries,
          rows,
          heads,
          channels)) {
    fail(
        call.spec.op,
        "Cannot group ",
        int64_t{batch} * entries,
        " entries among ",
        int64_t{batch} * rows,
        " rows of width ",
        heads * channels,
        ". One call or batch takes 2^30 of each, 2^32 elements in an array, "
        "and 2^36 in all its entries. Split the call.");
  }
  Arrays inputs;
  for (auto& input : call.arrays) {
    if (input) {
      inputs.push_back(guarded(*input, call.s));
    }
  }
  for (auto& shape : shapes) {
    shape.insert(shape.begin(), batch);
  }
  if (has_work && batch > 0 && heads * channels > 0) {
    return checked_node(
        std::make_shared<Primitive>(call),
        inputs,
        shapes,
        std::vector(shapes.size(), fill.dtype()),
        [&] { return text_of("A result of shape ", shapes[0]); });
  }
  Arrays outputs;
  for (auto& shape : shapes) {
    outputs.push_back(mx::broadcast_to(guarded(fill, call.s), shape, call.s));
  }
  return outputs;
}

Arrays group_entries(const SegmentCall& call) {
  auto own = only(call, kTargetIds);
  int entries = own.spec.entries, targets = own.spec.targets;
  return node_of<GroupEntries>(
      own.with(kTargetIds, at_least_32_bits(own[kTargetIds], own.s)),
      {{std::min(targets, INT32_MAX - 1) + 1}, {entries}, {entries}},
      array(0),
      entries > 0);
}

array expand_offsets(const SegmentCall& call) {
  int entries = call.spec.entries;
  return node_of<ExpandOffsets>(
      only(call, kTargetOffsets), {{entries}}, array(0), entries > 0)[0];
}

// Each side's ids, as the kernels take them.
SegmentCall with_word_ids(SegmentCall call) {
  for (auto input : {kTargetIds, kSourceIds}) {
    if (call.has(input)) {
      call.arrays[input] = at_least_32_bits(call[input], call.s);
    }
  }
  return call;
}

// Only a derivative reads `inputs`, but MLX would evaluate them anyway. So they
// are left out unless a transform is tracing.
SegmentCall without_unless_traced(
    SegmentCall call,
    std::initializer_list<SegmentInput> inputs) {
  if (!is_tracing()) {
    for (auto input : inputs) {
      call.arrays[input].reset();
    }
  }
  return with_word_ids(std::move(call));
}

// A scatter reads any view in place, where grouping would copy it.
bool may_be_strided(const array& a) {
  if (a.status() != array::unscheduled) {
    return !a.flags().row_contiguous;
  }
  if (!a.has_primitive()) {
    return false;
  }
  return is_named(a, {"Broadcast", "Transpose", "Slice", "AsStrided"}) ||
      (is_named(a, {"Guard", "StopGradient"}) && may_be_strided(a.inputs()[0]));
}

SegmentCall with_target_ids(const SegmentCall& call) {
  return call.has(kTargetOffsets) && !call.has(kTargetIds)
      ? call.with(kTargetIds, expand_offsets(call))
      : call;
}

SegmentCall with_source_ids(const SegmentCall& call) {
  return with_target_ids(call.transposed()).transposed();
}

} // namespace

bool SegmentCall::fits(
    double batch,
    double entries,
    double rows,
    double heads,
    double channels) {
  double width = heads * channels;
  return std::max({batch * entries, batch * rows, width}) <= kMaxCount &&
      batch * std::max(rows * width, entries * heads) < kMaxElements &&
      batch * entries * width <= kMaxEntryElements;
}

bool SegmentCall::takes(mx::Dtype dtype, mx::Stream s) {
  return dtype != mx::bool_ && dtype != mx::complex64 &&
      (dtype != mx::float64 || s.device == mx::Device::cpu);
}

int SegmentCall::batch() const {
  for (auto& input : arrays) {
    if (input && input->shape(0) != 1) {
      return input->shape(0);
    }
  }
  return 1;
}

SegmentLayout SegmentCall::layout() const {
  SegmentLayout layout{
      .batch = uint32_t(batch()),
      .entries = uint32_t(spec.entries),
      .targets = uint32_t(spec.targets),
      .sources = uint32_t(spec.sources),
      .is_transposed = spec.is_transposed,
      .reduction = spec.reduction,
      .winner = spec.winner};
  for (size_t n = 0; n < arrays.size(); ++n) {
    if (auto& input = arrays[n]) {
      layout.element_bytes[n] = input->itemsize();
      layout.item_strides[n] =
          input->shape(0) == 1 ? 0 : input->size() / input->shape(0);
    }
  }
  if (auto& rows = arrays[kSourceRows]) {
    layout.heads = rows->shape(2);
    layout.channels = rows->shape(3);
    layout.width = layout.heads * layout.channels;
    layout.source_pitch = rows->shape(1) == 1 ? 0 : layout.width;
    layout.encoding = encoding_of(rows->dtype());
    layout.result_bytes = spec.winner == Winner::Value ? rows->itemsize() : 8;
    layout.element_bits = all_bits(rows->itemsize());
    layout.key_flip = spec.reduction == SegmentReduction::Minimum
        ? bits_of_greatest(layout.encoding, rows->itemsize())
        : bits_of_least(layout.encoding, rows->itemsize());
  }
  return layout;
}

int SegmentCall::position(SegmentInput input) const {
  return std::ranges::count_if(
      std::span(arrays).first(input), [](auto& a) { return a.has_value(); });
}

SegmentCall SegmentCall::with(SegmentInput input, std::optional<array> array)
    const {
  auto other = *this;
  other.arrays[input] = std::move(array);
  return other;
}

SegmentCall SegmentCall::transposed() const {
  auto other = *this;
  auto* first = other.arrays.data();
  std::swap_ranges(first, first + kSourceOffsets, first + kSourceOffsets);
  std::swap(other.spec.targets, other.spec.sources);
  other.spec.is_transposed = !spec.is_transposed;
  return other;
}

SegmentCall SegmentCall::grouped() const {
  auto other = *this;
  if (has(kTargetIds) && !has(kTargetOffsets)) {
    std::ranges::copy(group_entries(*this), other.arrays.begin());
    other.spec.wraps = false;
  } else if (!has(kTargetOffsets)) {
    other.arrays[kTargetOffsets] =
        mx::expand_dims(mx::arange(spec.targets + 1, s), 0, s);
  }
  return other;
}

SegmentCall SegmentCall::with_ids() const {
  return with_target_ids(with_source_ids(*this));
}

array SegmentCall::cleaned_offsets() const {
  auto offsets = at_least_32_bits((*this)[kTargetOffsets], s);
  return node_of<CleanOffsets>(
      with(kTargetOffsets, offsets), {{offsets.shape(1)}}, array(0), true)[0];
}

array SegmentCall::summed_counts() const {
  auto counts = at_least_32_bits((*this)[kTargetOffsets], s);
  int length = counts.shape(1);
  return node_of<SumCounts>(
      with(kTargetOffsets, counts), {{length + 1}}, array(0), length > 0)[0];
}

array SegmentCall::reduced() const {
  using enum SegmentReduction;
  auto& rows = (*this)[kSourceRows];
  auto identity = identity_of(
      spec.reduction == Maximum       ? Reduction::Maximum
          : spec.reduction == Minimum ? Reduction::Minimum
                                      : Reduction::Add,
      rows.dtype());
  auto call = with_source_ids(*this).grouped();
  if (spec.winner != Winner::Value) {
    call.arrays[kSourceRows] = mx::stop_gradient(rows, s);
  }
  return node_of<ReduceEntries>(
      without_unless_traced(
          call.with(kTargetRows, {}),
          {kTargetIds, kSourceOffsets, kSourceOrder}),
      {{spec.targets, rows.shape(2), rows.shape(3)}},
      spec.winner == Winner::Value ? identity : array(-1, mx::int64),
      spec.entries > 0 && spec.targets > 0 && spec.sources > 0)[0];
}

array SegmentCall::dots() const {
  auto& rows = (*this)[kSourceRows];
  return node_of<DotEntries>(
      without_unless_traced(
          with_ids().with(kWeights, {}),
          {kTargetOffsets, kTargetOrder, kSourceOffsets, kSourceOrder}),
      {{spec.entries, rows.shape(2)}},
      array(0, rows.dtype()),
      spec.entries > 0 && spec.targets > 0 && spec.sources > 0)[0];
}

array SegmentCall::softmax() const {
  return node_of<SoftmaxEntries>(
      without_unless_traced(grouped(), {kTargetIds}),
      {{spec.entries, 1, (*this)[kSourceRows].shape(3)}},
      array(0.f),
      spec.entries > 0 && spec.targets > 0)[0];
}

std::optional<array> reduced_by_grouping(
    const Call& call,
    const mx::Shape& shape,
    SegmentReduction reduction,
    Winner winner) {
  auto& [spec, inputs, s] = call;
  auto& given = inputs[kUpdates].shape();
  auto dtype = inputs[kUpdates].dtype();
  auto& entries = spec.index.entries;
  size_t axis = spec.index.index_dim;
  // The index must be one array, with every other axis taken whole.
  if (axis >= entries.size() || !is_one_of<entry::Array>(entries[axis]) ||
      std::ranges::count(entries, Entry{}) + 1 != std::ssize(entries) ||
      spec.mask_count > 0 || spec.options.mode != Mode::Drop ||
      spec.options.unique_indices || spec.is_float64_bits ||
      (spec.options.deterministic && is_float(encoding_of(dtype))) ||
      !SegmentCall::takes(dtype, s)) {
    return std::nullopt;
  }
  auto& ids = inputs[kFirstIndex];
  auto selected = shape;
  auto at = selected.erase(selected.begin() + axis);
  selected.insert(at, ids.shape().begin(), ids.shape().end());
  double batch = element_count({shape.begin(), shape.begin() + axis});
  double width = element_count({shape.begin() + axis + 1, shape.end()});
  double count = element_count(ids.shape());
  double rows = std::max<double>(shape[axis], count);
  if (given != selected || batch * count * width == 0 ||
      may_be_strided(inputs[kUpdates]) ||
      !SegmentCall::fits(batch, count, rows, 1, width)) {
    return std::nullopt;
  }
  SegmentCall grouped{
      {.op = call.op(),
       .reduction = reduction,
       .entries = int(count),
       .targets = shape[axis],
       .sources = int(count),
       .winner = winner,
       .wraps = mx::issubdtype(ids.dtype(), mx::signedinteger)},
      s};
  grouped.arrays[kTargetIds] = mx::reshape(guarded(ids, s), {1, int(count)}, s);
  grouped.arrays[kSourceRows] = mx::reshape(
      guarded(inputs[kUpdates], s), {int(batch), int(count), 1, int(width)}, s);
  auto pays =
      s.device == mx::Device::gpu ? metal::grouping_pays : cpu::grouping_pays;
  if (!pays(grouped.layout())) {
    return std::nullopt;
  }
  return mx::reshape(grouped.reduced(), shape, s);
}

Segmented::Segmented(const SegmentCall& call)
    : Planned(call.s, call.spec.op), bare_{call.spec, call.s} {
  for (uint32_t input = 0; input < kSegmentInputs; ++input) {
    if (call.arrays[input]) {
      roles_.push_back(SegmentInput(input));
    }
  }
}

SegmentCall Segmented::call_of(const Arrays& inputs) const {
  auto call = bare_;
  for (size_t n = 0; n < inputs.size(); ++n) {
    call.arrays[roles_[n]] = inputs[n];
  }
  return call;
}

// A long segment keeps a row of totals for every few hundred entries.
double Segmented::work(const Arrays& inputs) const {
  auto layout = call_of(inputs).layout();
  return double(layout.batch) *
      (layout.targets + 1 + layout.entries * (1 + layout.width / 256.0));
}

bool Segmented::is_equivalent(const mx::Primitive& other) const {
  auto& same_op = static_cast<const Segmented&>(other);
  return bare_.spec == same_op.bare_.spec && roles_ == same_op.roles_;
}

std::vector<int> ReduceEntries::sparse_inputs(const Arrays& inputs) const {
  if (bare_.spec.entries < bare_.spec.sources) {
    return {call_of(inputs).position(kSourceRows)};
  }
  return {};
}

Arrays GroupEntries::rebuilt(const SegmentCall& call) const {
  return group_entries(call);
}

Arrays CleanOffsets::rebuilt(const SegmentCall& call) const {
  return {call.cleaned_offsets()};
}

Arrays SumCounts::rebuilt(const SegmentCall& call) const {
  return {call.summed_counts()};
}

Arrays ExpandOffsets::rebuilt(const SegmentCall& call) const {
  return {expand_offsets(call)};
}

Arrays ReduceEntries::rebuilt(const SegmentCall& call) const {
  return {call.reduced()};
}

Arrays DotEntries::rebuilt(const SegmentCall& call) const {
  return {call.dots()};
}

Arrays SoftmaxEntries::rebuilt(const SegmentCall& call) const {
  return {call.softmax()};
}

} // namespace mlx_scatter64
