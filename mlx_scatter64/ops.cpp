#include "mlx_scatter64/ops.h"

#include <algorithm>
#include <functional>
#include <sstream>

#include "mlx/ops.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/primitives.h"
#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

namespace {

// A ticket holds an index position plus one in 32 bits.
constexpr uint64_t kMaxIndexPositions = UINT32_MAX;
// Keeps every side of a Metal grid within 32 bits.
constexpr uint64_t kMaxUpdates = uint64_t{1} << 36;

template <typename... Parts>
[[noreturn]] void fail(std::string_view op, const Parts&... parts) {
  using mx::operator<<;
  std::ostringstream msg;
  msg << "[" << op << "] ";
  (msg << ... << parts);
  throw std::invalid_argument(msg.str());
}

// In floating point, as broadcast shapes can overflow any integer.
double count(const mx::Shape& shape) {
  double product = 1;
  for (auto size : shape) {
    product *= size;
  }
  return product;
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

// The Python layer raises TypeError and IndexError for these first. Repeating
// them keeps the backends memory-safe for any caller.
void check_contract(
    std::string_view op,
    const mx::array& operand,
    const std::vector<mx::array>& indices,
    const ScatterSpec& spec) {
  if (operand.dtype() != mx::int64 && operand.dtype() != mx::uint64) {
    fail(op, "The array must be int64 or uint64, not ", operand.dtype(), ".");
  }
  for (auto& index : indices) {
    if (!mx::issubdtype(index.dtype(), mx::integer)) {
      fail(op, "Indices must be integers, not ", index.dtype(), ".");
    }
  }
  auto& axes = spec.axes;
  int ndim = operand.ndim();
  bool ascending =
      std::adjacent_find(axes.begin(), axes.end(), std::greater_equal{}) ==
      axes.end();
  bool inside = axes.empty() || (axes.front() >= 0 && axes.back() < ndim);
  if (axes.size() != indices.size() || !ascending || !inside ||
      spec.index_dim < 0 || spec.index_dim > ndim - std::ssize(axes)) {
    fail(
        op,
        "Axes ",
        axes,
        " placed at ",
        spec.index_dim,
        " do not fit ",
        indices.size(),
        " index arrays into shape ",
        operand.shape(),
        ".");
  }
}

mx::Shape checked_index_shape(
    std::string_view op,
    const std::vector<mx::array>& indices) {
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
bool broadcasts_to(const mx::Shape& from, const mx::Shape& to) {
  for (size_t back = 1; back <= from.size(); ++back) {
    auto size = from[from.size() - back];
    if (size != 1 && (back > to.size() || size != to[to.size() - back])) {
      return false;
    }
  }
  return true;
}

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

} // namespace

mx::array scatter(
    std::string_view op,
    const mx::array& operand,
    const std::vector<mx::array>& indices,
    const mx::array& updates,
    ScatterSpec spec,
    mx::StreamOrDevice s) {
  auto stream = checked_stream(op, s);
  check_contract(op, operand, indices, spec);
  if (updates.dtype() == mx::float64 && stream.device == mx::Device::gpu) {
    fail(
        op,
        "MLX allows no float64 updates on the GPU. Cast them first with "
        "astype(mx.",
        operand.dtype(),
        ", stream=mx.cpu).");
  }

  auto index_shape = checked_index_shape(op, indices);
  auto shape = Selection(operand.shape(), index_shape, spec).shape;
  if (!broadcasts_to(updates.shape(), shape)) {
    fail(
        op,
        "Updates of shape ",
        updates.shape(),
        " cannot be broadcast to shape ",
        shape,
        ", which the index selects from an array of shape ",
        operand.shape(),
        ". Reshape the updates to match.");
  }
  if (operand.size() == 0 || count(index_shape) == 0) {
    return operand;
  }
  if (count(index_shape) > kMaxIndexPositions || count(shape) > kMaxUpdates) {
    fail(
        op,
        "Indices of shape ",
        index_shape,
        " select shape ",
        shape,
        ", past the limit of ",
        kMaxIndexPositions,
        " index positions or ",
        kMaxUpdates,
        " updates. Split the call.");
  }

  // Backends broadcast through strides, so the cast is the only other node.
  std::vector<mx::array> inputs{
      operand, mx::astype(updates, operand.dtype(), stream)};
  inputs.insert(inputs.end(), indices.begin(), indices.end());
  return mx::array(
      operand.shape(),
      operand.dtype(),
      std::make_shared<Scatter>(stream, std::move(spec)),
      std::move(inputs));
}

} // namespace mlx_scatter64
