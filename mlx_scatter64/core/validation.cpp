#include "mlx_scatter64/core/validation.h"

#include <sstream>

#include "mlx/ops.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/core/reductions.h"
#include "mlx_scatter64/transforms/tracing.h"

namespace mlx_scatter64 {

namespace {

mx::Device device_of(const mx::StreamOrDevice& s) {
  return std::visit(
      []<typename T>(const T& where) -> mx::Device {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return mx::default_device();
        } else if constexpr (std::is_base_of_v<mx::Stream, T>) {
          return where.device;
        } else {
          return where;
        }
      },
      s);
}

void check_dtype(std::string_view op, mx::Dtype dtype, const CallSpec& spec) {
  bool is_float = mx::issubdtype(dtype, mx::inexact);
  auto allowed = traits_of(spec.reduction).dtypes;
  if (allowed & (is_float ? kFloats : dtype == mx::bool_ ? kBools : kInts)) {
    return;
  }
  auto remedy = is_float ? "View it as an integer dtype."
      : allowed & kInts
      ? "Cast it to an integer dtype, or use a bitwise method such as "
        "bitwise_xor."
      : "Cast it to a float dtype first, as with astype(mx.float32).";
  fail<DtypeError>(
      op,
      "The array is ",
      dtype,
      ", which does not support ",
      names_of(spec.reduction).method,
      ". ",
      remedy);
}

// Python's parser rejects all of this first, with messages in its users'
// terms. Callers in C++ have only this.
bool is_well_formed(const Arrays& inputs, const CallSpec& spec) {
  auto& index = spec.index;
  int ndim = inputs[kOperand].ndim();
  auto has_bad_step = [](const Entry& item) {
    auto* slice = std::get_if<entry::Slice>(&item);
    return slice && (slice->step == 0 || slice->step == INT64_MIN);
  };
  auto is_index = [](auto& a) {
    return mx::issubdtype(a.dtype(), mx::integer);
  };
  auto is_mask = [](auto& a) { return a.dtype() == mx::bool_; };
  // Masks cannot be merged as index arrays can, so a kernel must bind them all.
  return spec.mask_count < int{kMaxIndices} &&
      std::ranges::all_of(index_arrays(inputs, spec), is_index) &&
      std::ranges::all_of(masks(inputs, spec), is_mask) &&
      std::ranges::none_of(index.entries, has_bad_step) &&
      std::ranges::count_if(index.entries, takes_operand_axis) <= ndim &&
      index.index_dim >= 0 && index.index_dim <= index.sliced_ndim(ndim);
}

// Calls `visit` with each entry of one kind, and its axis of the operand.
template <typename Kind>
void for_each_entry(const IndexSpec& index, auto visit) {
  int axis = 0;
  for (auto& item : index.entries) {
    if (auto* entry = std::get_if<Kind>(&item)) {
      visit(*entry, axis);
    }
    axis += takes_operand_axis(item);
  }
}

void check_ints(
    std::string_view op,
    const mx::Shape& shape,
    const IndexSpec& index) {
  for_each_entry<entry::Int>(index, [&](entry::Int item, int axis) {
    if (item.value < -shape[axis] || item.value >= shape[axis]) {
      fail<std::out_of_range>(
          op,
          "Index ",
          item.value,
          " is out of range for axis ",
          axis,
          " of size ",
          shape[axis],
          ". Correct it, or pass it as an array to have `mode` apply.");
    }
  });
}

void check_paired_axes(
    std::string_view op,
    const mx::Shape& shape,
    const mx::Shape& index_shape,
    const IndexSpec& index) {
  for_each_entry<entry::Paired>(index, [&](entry::Paired item, int axis) {
    int dim = item.index_dim;
    if (dim >= 0 || dim < -std::ssize(index_shape) ||
        index_shape.end()[dim] > shape[axis]) {
      fail(
          op,
          "Indices of shape ",
          index_shape,
          " are longer on axis ",
          axis,
          " than data of shape ",
          shape,
          ". Only the scattered axis may be longer.");
    }
  });
}

mx::Shape checked_index_shape(
    std::string_view op,
    std::span<const mx::array> indices) {
  try {
    return broadcast_index_shape(indices);
  } catch (const std::invalid_argument&) {
    std::ostringstream shapes;
    for (auto& index : indices) {
      mx::operator<<(shapes << " ", index.shape());
    }
    fail(
        op,
        "Index arrays of shapes",
        shapes.str(),
        " cannot be broadcast together. Give them one shape, or size 1 where "
        "they differ.");
  }
}

void check_counts(std::string_view op, const Selection& selection) {
  // A ticket holds an index position plus one in 32 bits.
  constexpr uint64_t kMaxIndexPositions = UINT32_MAX;
  // Keeps every side of a Metal grid within 32 bits.
  constexpr uint64_t kMaxUpdates = uint64_t{1} << 36;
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

} // namespace

mx::Stream checked_stream(std::string_view op, mx::StreamOrDevice s) {
  auto device = device_of(s);
  if (device.type == mx::Device::gpu && !metal::is_available()) {
    fail(
        op,
        "A GPU stream needs Metal, which this build of MLX does not have. "
        "Pass stream=mx.cpu to run on the CPU.");
  }
  if (device.index < 0 || device.index >= mx::device_count(device.type)) {
    fail(op, "There is no ", device, ". Pass stream=mx.cpu or stream=mx.gpu.");
  }
  return mx::to_stream(s);
}

void reject_shapeless(std::string_view op) {
  fail(
      op,
      "This call holds for its present shapes alone, as does any with a "
      "derivative, a vmap, a counted mask or mode='raise'. Compile it without "
      "shapeless=True.");
}

void check_argument(
    std::string_view op,
    const char* role,
    const mx::array& a,
    const Selection& selection,
    const mx::array& operand,
    mx::Stream stream) {
  if (a.dtype() == mx::float64 && stream.device == mx::Device::gpu) {
    fail(
        op,
        "MLX cannot cast float64 ",
        role,
        " on the GPU. Cast first, with astype(mx.",
        operand.dtype(),
        ", stream=mx.cpu).");
  }
  // Like MLX, and unlike NumPy, it allows extra leading axes of size 1.
  auto &from = a.shape(), &to = selection.shape;
  for (size_t back = 1; back <= from.size(); ++back) {
    auto size = from[from.size() - back];
    if (size != 1 && (back > to.size() || size != to[to.size() - back])) {
      fail(
          op,
          "Cannot broadcast ",
          role,
          " of shape ",
          from,
          " to shape ",
          to,
          ", which the index selects from an array of shape ",
          operand.shape(),
          ". Reshape to match.");
    }
  }
}

Selection checked_selection(
    const Arrays& inputs,
    const CallSpec& spec,
    mx::Stream stream,
    const char* updates,
    const char* mask) {
  auto& op = spec.options.name;
  auto& operand = inputs[kOperand];
  check_dtype(op, spec.value_dtype(operand), spec);
  if (!is_well_formed(inputs, spec)) {
    fail(
        op,
        "The index is malformed for shape ",
        operand.shape(),
        ". It needs arrays of integers, at most two masks of bools, no step of "
        "0, and no more entries than axes.");
  }
  // output_shapes() would reject it too, but MLX's ops around this call would
  // fail before that, and not say why.
  if (spec.options.has_fixed_shapes &&
      std::ranges::any_of(inputs, &mx::array::is_tracer) &&
      is_shapeless_trace(stream)) {
    reject_shapeless(op);
  }
  check_ints(op, operand.shape(), spec.index);
  auto index_shape = checked_index_shape(op, index_arrays(inputs, spec));
  check_paired_axes(op, operand.shape(), index_shape, spec.index);

  Selection selection(inputs, spec);
  check_argument(op, updates, inputs[kUpdates], selection, operand, stream);
  for (auto& each : masks(inputs, spec)) {
    check_argument(op, mask, each, selection, operand, stream);
  }
  if (!selection.is_empty()) {
    check_counts(op, selection);
  }
  return selection;
}

} // namespace mlx_scatter64
