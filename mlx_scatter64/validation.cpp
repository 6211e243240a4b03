#include "mlx_scatter64/validation.h"

#include <sstream>

#include "mlx/ops.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace {

// A ticket holds an index position plus one in 32 bits.
constexpr uint64_t kMaxIndexPositions = UINT32_MAX;
// Keeps every side of a Metal grid within 32 bits.
constexpr uint64_t kMaxUpdates = uint64_t{1} << 36;

template <typename... Parts>
std::string text_of(const Parts&... parts) {
  using mx::operator<<;
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename Error = std::invalid_argument, typename... Parts>
[[noreturn]] void fail(std::string_view op, const Parts&... parts) {
  throw Error(text_of("[", op, "] ", parts...));
}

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

void check_dtype(
    std::string_view op,
    mx::Dtype dtype,
    std::optional<Reduction> reduction,
    bool is_atomic) {
  auto refuse = [&](const char* reason) {
    fail<DtypeError>(op, "The array is ", dtype, ", ", reason);
  };
  bool is_float = mx::issubdtype(dtype, mx::inexact);
  bool is_bitwise = reduction == Reduction::And || reduction == Reduction::Or ||
      reduction == Reduction::Xor;
  if (is_atomic && (is_float || dtype.size() < sizeof(uint32_t))) {
    refuse(
        "and atomics need integers of 32 or 64 bits. Cast it, or use `at` if "
        "the old values are not needed.");
  } else if (reduction == Reduction::Divide && !is_float) {
    refuse(
        "which cannot hold a quotient. Cast it to a float dtype first, as with "
        "astype(mx.float32).");
  } else if (reduction == Reduction::Subtract && dtype == mx::bool_) {
    refuse("which has no subtraction. Use bitwise_xor, or an integer dtype.");
  } else if (is_bitwise && is_float) {
    refuse("which has no bitwise operations. View it as an integer dtype.");
  }
}

// The parser refuses all this first, in the user's terms. Repeating it keeps
// the backends memory-safe for any caller.
bool is_well_formed(
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec) {
  int unindexed_axes = inputs[kOperand].ndim();
  for (auto& entry : spec.entries) {
    unindexed_axes -= !entry.is_new_axis;
    if (entry.step == 0 || entry.step == INT64_MIN ||
        (entry.is_new_axis &&
         (entry.kind == Entry::Int || entry.kind == Entry::Paired))) {
      return false;
    }
  }
  size_t first_mask = kFirstIndex + spec.array_count();
  size_t end = inputs.size() - spec.compares;
  for (size_t i = kFirstIndex; i < end; ++i) {
    auto dtype = inputs[i].dtype();
    if (i < first_mask ? !mx::issubdtype(dtype, mx::integer)
                       : dtype != mx::bool_) {
      return false;
    }
  }
  return end >= first_mask && inputs.size() - first_mask < kMaxIndices - 1 &&
      unindexed_axes >= 0 && spec.index_dim >= 0 &&
      spec.index_dim <= spec.sliced_ndim(inputs[kOperand].ndim());
}

void check_ints(
    std::string_view op,
    const mx::Shape& shape,
    const IndexSpec& spec) {
  int axis = 0;
  for (auto& entry : spec.entries) {
    if (entry.kind == Entry::Int &&
        (entry.start < -shape[axis] || entry.start >= shape[axis])) {
      fail<std::out_of_range>(
          op,
          "Index ",
          entry.start,
          " is out of range for axis ",
          axis,
          " of size ",
          shape[axis],
          ". Correct it, or pass it as an array to have `mode` apply.");
    }
    axis += !entry.is_new_axis;
  }
}

void check_pairs(
    std::string_view op,
    const mx::Shape& shape,
    const mx::Shape& index_shape,
    const IndexSpec& spec) {
  int axis = 0;
  for (auto& entry : spec.entries) {
    if (entry.kind == Entry::Paired &&
        (entry.start >= 0 || entry.start < -std::ssize(index_shape) ||
         index_shape.end()[entry.start] > shape[axis])) {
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
    axis += !entry.is_new_axis;
  }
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

// Like MLX, and unlike NumPy, allows extra leading axes of size 1.
void check_broadcast(
    std::string_view op,
    const char* role,
    const mx::Shape& from,
    const mx::Shape& to,
    const mx::Shape& operand_shape) {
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
          operand_shape,
          ". Reshape to match.");
    }
  }
}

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

void check_ordering(std::string_view op, const metal::Plan& plan) {
  auto check = [&](int64_t count, int64_t limit, const char* what) {
    if (count > limit) {
      fail(
          op,
          "The GPU would have to order ",
          count,
          what,
          ", past its limit of ",
          limit,
          ". Split the array or the call, or pass stream=mx.cpu.");
    }
  };
  check(plan.ranked_positions, metal::kMaxRankedPositions, " updates");
  check(plan.sort_keys, metal::kMaxSortKeys, " destinations");
}

// Whether `a` has a buffer already, with a place for each of its elements.
bool is_stored(const mx::array& a) {
  return a.is_available() && a.data_size() >= a.size();
}

// Only evaluation can tell if it will. One that an earlier scatter is yet to
// make was checked by that call.
bool may_lend_buffer(const mx::array& operand) {
  return is_stored(operand) ||
      dynamic_cast<Scatter*>(operand.primitive_ptr().get());
}

// The bytes of each buffer that a call allocates.
std::vector<double> buffers_of(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    std::optional<Reduction> reduction,
    const Selection& selection,
    bool on_gpu) {
  auto& operand = inputs[kOperand];
  auto& updates = inputs[kUpdates];
  double slots = element_count(operand.shape());
  double sites = element_count(selection.shape);
  double itemsize = operand.itemsize();
  std::vector<double> buffers;
  if (reduction && !may_lend_buffer(operand)) {
    buffers.push_back(slots * itemsize);
  }
  if (!reduction || spec.is_atomic) {
    buffers.push_back(sites * itemsize);
  }
  if (spec.compares) {
    buffers.push_back(sites * itemsize);
  }
  if (updates.dtype() != operand.dtype() && is_stored(updates)) {
    buffers.push_back(updates.size() * itemsize);
  }
  if (!on_gpu) {
    // The fixed order keeps a count for each slot, at most.
    if (reduction &&
        spec.needs_order(*reduction, encoding_of(operand.dtype()))) {
      buffers.push_back(slots * sizeof(uint32_t));
    }
    return buffers;
  }
  // Planning is too slow to do for every call.
  double limit = std::min<double>(metal::max_buffer_bytes(), available_bytes());
  double sure_to_fit = std::min<double>(
      limit / metal::kMaxScratchBytesPerElement, metal::kMaxRankedPositions);
  auto fits = [&](double bytes) { return bytes <= limit; };
  if (std::max(slots, sites) > sure_to_fit &&
      std::all_of(buffers.begin(), buffers.end(), fits)) {
    auto plan = reduction
        ? metal::plan_scatter(inputs, spec, selection, *reduction, true)
        : metal::plan_gather(inputs, spec);
    check_ordering(op, plan);
    buffers.insert(
        buffers.end(), plan.scratch_bytes.begin(), plan.scratch_bytes.end());
  }
  return buffers;
}

// Otherwise an allocation would fail during evaluation.
void check_buffers(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    std::optional<Reduction> reduction,
    const Selection& selection,
    bool on_gpu) {
  auto& shape = inputs[kOperand].shape();
  double elements =
      std::max(element_count(shape), element_count(selection.shape));
  if (elements * metal::kMaxScratchBytesPerElement < kUncheckedBytes) {
    return;
  }
  auto call = [&] {
    return text_of(
        "Selecting shape ", selection.shape, " from an array of shape ", shape);
  };
  double total = 0;
  for (auto bytes :
       buffers_of(op, inputs, spec, reduction, selection, on_gpu)) {
    total += bytes;
    if (on_gpu && bytes > metal::max_buffer_bytes()) {
      fail(
          op,
          call(),
          " needs a buffer of ",
          bytes,
          " bytes, past this GPU's limit of ",
          metal::max_buffer_bytes(),
          ". Split the array or the call.");
    }
  }
  if (total >= kUncheckedBytes) {
    check_memory(op, call(), total);
  }
}

// MLX does not export this fact. But only while it traces for any shapes does a
// broadcast keep the other operand, whose shape it will need, as an input.
bool is_shapeless_trace(const std::vector<mx::array>& inputs, mx::Stream s) {
  auto is_traced = [](auto& input) { return input.is_tracer(); };
  if (std::none_of(inputs.begin(), inputs.end(), is_traced)) {
    return false;
  }
  auto probe = mx::broadcast_arrays({mx::array(0), mx::array({0, 0})}, s);
  return probe[0].inputs().size() > 1;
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
  if (device.index < 0 || !mx::is_available(device)) {
    fail(op, "There is no ", device, ". Pass stream=mx.cpu or stream=mx.gpu.");
  }
  return mx::to_stream(s);
}

void refuse_shapeless(std::string_view op) {
  fail(
      op,
      "This call holds for its present shapes alone, as does any with a "
      "derivative, a vmap, a counted mask or mode='raise'. Compile it without "
      "shapeless=True.");
}

Selection checked_selection(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    std::optional<Reduction> reduction,
    mx::Stream stream) {
  auto& operand = inputs[kOperand];
  bool on_gpu = stream.device == mx::Device::gpu;
  check_dtype(op, spec.value_dtype(operand), reduction, spec.is_atomic);
  if (!is_well_formed(inputs, spec)) {
    fail(op, "The index is malformed for shape ", operand.shape(), ".");
  }
  // Now, as MLX's ops around this call would fail first, and not say why.
  if (spec.is_shape_bound && is_shapeless_trace(inputs, stream)) {
    refuse_shapeless(op);
  }
  check_ints(op, operand.shape(), spec);
  auto index_shape = checked_index_shape(op, index_arrays(inputs, spec));
  check_pairs(op, operand.shape(), index_shape, spec);

  Selection selection(inputs, spec);
  auto check = [&](const char* role, const mx::array& a) {
    if (a.dtype() == mx::float64 && on_gpu) {
      fail(
          op,
          "MLX cannot cast float64 ",
          role,
          " on the GPU. Cast first, with astype(mx.",
          operand.dtype(),
          ", stream=mx.cpu).");
    }
    check_broadcast(op, role, a.shape(), selection.shape, operand.shape());
  };
  check(
      spec.is_atomic  ? "value"
          : reduction ? "updates"
                      : "fill_value",
      inputs[kUpdates]);
  for (auto& mask : masks(inputs, spec)) {
    check(spec.is_atomic ? "mask" : "where", mask);
  }
  if (spec.compares) {
    check("expected", inputs.back());
  }
  if (!selection.is_empty()) {
    check_counts(op, selection);
    check_buffers(op, inputs, spec, reduction, selection, on_gpu);
  }
  return selection;
}

} // namespace mlx_scatter64
