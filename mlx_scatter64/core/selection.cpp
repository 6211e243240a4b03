#include "mlx_scatter64/core/selection.h"

#include "mlx/utils.h"

namespace mlx_scatter64 {

namespace {

struct Window {
  int64_t start;
  int64_t step;
  int size;
};

// As Python's slice.indices().
Window resolve(const entry::Slice& slice, int64_t size) {
  int64_t back = slice.step < 0;
  auto bound = [&](int64_t at) {
    return std::clamp(at < 0 ? at + size : at, -back, size - back);
  };
  auto start = bound(slice.start);
  auto distance = (bound(slice.stop) - start) * (back ? -1 : 1);
  if (distance <= 0) {
    return {0, 0, 0};
  }
  int count = (distance - 1) / std::abs(slice.step) + 1;
  // A step that is never taken may be large enough to overflow a stride.
  return {start, count > 1 ? slice.step : 0, count};
}

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

} // namespace

double element_count(const mx::Shape& shape) {
  double product = 1;
  for (auto size : shape) {
    product *= size;
  }
  return product;
}

mx::Shape broadcast_index_shape(std::span<const mx::array> indices) {
  mx::Shape shape;
  for (auto& index : indices) {
    shape = mx::broadcast_shapes(shape, index.shape());
  }
  return shape;
}

Selection::Selection(const Arrays& inputs, const CallSpec& spec)
    : index_shape(broadcast_index_shape(index_arrays(inputs, spec))),
      index_end(spec.index.index_dim + index_shape.size()) {
  auto& operand = inputs[kOperand];
  std::vector<Direction> index_directions(index_shape.size());
  // An entry that takes an axis of the operand adds its start, and so moves on.
  auto axis = [&]() -> int { return starts.size(); };
  Overloaded take{
      [&](entry::Slice slice) {
        auto window = resolve(slice, operand.shape(axis()));
        shape.push_back(window.size);
        directions.push_back({axis(), window.step});
        starts.push_back(window.start);
      },
      [&](entry::Int index) {
        starts.push_back(
            index.value + (index.value < 0 ? operand.shape(axis()) : 0));
      },
      [&](entry::Array) {
        array_axes.push_back(axis());
        starts.push_back(0);
      },
      [&](entry::Paired paired) {
        index_directions.end()[paired.index_dim] = {axis(), 1};
        starts.push_back(0);
      },
      [&](entry::NewAxis) {
        shape.push_back(1);
        directions.emplace_back();
      },
      [&](entry::IndexedNewAxis) { array_axes.push_back(kNoAxis); }};
  for (auto& item : spec.index.entries) {
    std::visit(take, item);
  }
  while (starts.size() < operand.ndim()) {
    take(entry::Slice{});
  }
  int at = spec.index.index_dim;
  shape.insert(shape.begin() + at, index_shape.begin(), index_shape.end());
  directions.insert(
      directions.begin() + at,
      index_directions.begin(),
      index_directions.end());
}

} // namespace mlx_scatter64
