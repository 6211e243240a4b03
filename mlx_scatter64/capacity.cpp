#include "mlx_scatter64/capacity.h"

#include <numeric>

#include "mlx_scatter64/backend/common/limits.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/errors.h"
#include "mlx_scatter64/primitives.h"
#include "mlx_scatter64/widening.h"

namespace mlx_scatter64 {

namespace {

// A ticket holds an index position plus one in 32 bits.
constexpr uint64_t kMaxIndexPositions = UINT32_MAX;
// Keeps every side of a Metal grid within 32 bits.
constexpr uint64_t kMaxUpdates = uint64_t{1} << 36;

void check_counts(std::string_view op, const Selection& selection) {
  if (element_count(selection.index_shape) > kMaxIndexPositions ||
      element_count(selection.shape) > kMaxUpdates) {
    fail(
        op,
        "Indices of shape ",
        selection.index_shape,
        " select shape ",
        selection.shape,
        ", past the limit of ",
        kMaxIndexPositions,
        " index positions or ",
        kMaxUpdates,
        " updates. Split the call.");
  }
}

// Whether `a` already has a buffer, with a place for each of its elements.
bool is_stored(const mx::array& a) {
  return a.is_available() && a.data_size() >= a.size();
}

// The size of each array that a call allocates on any backend.
std::vector<double> array_bytes(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection) {
  auto& operand = inputs[kOperand];
  auto& updates = inputs[kUpdates];
  double itemsize = operand.itemsize();
  double selection_bytes = element_count(selection.shape) * itemsize;
  std::vector<double> buffers;
  if (!spec.is_gather() && !may_be_donated(operand)) {
    buffers.push_back(element_count(operand.shape()) * itemsize);
  }
  if (spec.kind == CallKind::Ties) {
    buffers.push_back(element_count(selection.shape));
  } else if (spec.is_gather() || spec.returns_old_values()) {
    buffers.push_back(selection_bytes);
  }
  if (spec.is_compare_and_swap()) {
    buffers.push_back(selection_bytes);
  } else if (spec.has_extra_input()) {
    buffers.push_back(element_count(inputs.back().shape()) * sizeof(uint32_t));
  }
  if (updates.dtype() != operand.dtype() && is_stored(updates) &&
      !widens_on_read(inputs, spec) && !spec.is_arg_extremum()) {
    buffers.push_back(updates.size() * itemsize);
  }
  return buffers;
}

void check_ordering(std::string_view op, const OrderingLimit& ordering) {
  if (ordering.needed > ordering.limit) {
    fail(
        op,
        "The GPU would have to order ",
        ordering.needed,
        " ",
        ordering.things,
        ", past its limit of ",
        ordering.limit,
        ". Split the array or the call, or pass stream=mx.cpu.");
  }
}

Limits limits_of(mx::Stream stream) {
  return stream.device == mx::Device::gpu ? metal::limits() : cpu::limits();
}

} // namespace

// An earlier scatter has already checked room for its result.
bool may_be_donated(const mx::array& operand) {
  return is_stored(operand) ||
      dynamic_cast<Scatter*>(operand.primitive_ptr().get());
}

double scratch_of_call(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    mx::Stream stream) {
  Selection selection(inputs, spec);
  if (selection.is_empty() || inputs[kOperand].size() == 0) {
    return 0;
  }
  auto needs = limits_of(stream).needs_of(inputs, spec, selection);
  return std::reduce(needs.scratch_bytes.begin(), needs.scratch_bytes.end());
}

double bytes_to_lay_out(const mx::array& a) {
  bool is_ready = a.is_available() && a.flags().row_contiguous;
  return is_ready ? 0 : element_count(a.shape()) * a.itemsize();
}

void check_buffers(
    std::string_view op,
    const std::function<std::string()>& purpose,
    const std::vector<double>& buffers,
    mx::Stream stream) {
  double total = std::accumulate(buffers.begin(), buffers.end(), 0.0);
  if (total < kUncheckedBytes) {
    return;
  }
  double limit = limits_of(stream).max_buffer_bytes;
  if (double largest = std::ranges::max(buffers); largest > limit) {
    fail(
        op,
        purpose(),
        " needs a buffer of ",
        largest,
        " bytes, past this GPU's limit of ",
        size_t(limit),
        ". Split the array or the call.");
  }
  check_memory(op, purpose(), total);
}

void check_capacity(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection,
    mx::Stream stream) {
  check_counts(op, selection);
  auto& shape = inputs[kOperand].shape();
  double elements =
      std::max(element_count(shape), element_count(selection.shape));
  if (elements * kMaxScratchBytesPerElement < kUncheckedBytes) {
    return;
  }

  auto call = [&] {
    return text_of(
        "Selecting shape ", selection.shape, " from an array of shape ", shape);
  };
  auto buffers = array_bytes(inputs, spec, selection);
  check_buffers(op, call, buffers, stream);
  // A scatter into an empty array runs nothing, however many updates it drops.
  if (!spec.is_gather() && element_count(shape) == 0) {
    return;
  }
  auto needs = limits_of(stream).needs_of(inputs, spec, selection);
  for (auto& ordering : needs.orderings) {
    check_ordering(op, ordering);
  }
  if (auto& scratch = needs.scratch_bytes; !scratch.empty()) {
    buffers.insert(buffers.end(), scratch.begin(), scratch.end());
    check_buffers(op, call, buffers, stream);
  }
}

} // namespace mlx_scatter64
