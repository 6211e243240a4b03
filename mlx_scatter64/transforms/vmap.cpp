// The vmap rule. The batch becomes the operand's first axis. That axis is taken
// whole if the batch shares its indices, and otherwise by one more index array.

#include "mlx/ops.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace {

// With the batch first, as size 1 if `a` has none.
mx::array batch_first(const mx::array& a, int axis, mx::Stream s) {
  return axis < 0 ? mx::expand_dims(a, 0, s) : mx::moveaxis(a, axis, 0, s);
}

// Adds or removes axes of size 1 behind the batch, to leave `ndim` there.
mx::array with_item_ndim(const mx::array& batch, int ndim, mx::Stream s) {
  mx::Shape shape(ndim + 1, 1);
  shape[0] = batch.shape(0);
  for (int back = 1; back <= ndim && back < std::ssize(batch.shape()); ++back) {
    shape[ndim + 1 - back] = batch.shape(-back);
  }
  return mx::reshape(batch, std::move(shape), s);
}

} // namespace

std::pair<std::vector<mx::array>, std::vector<int>> Indexing::vmap(
    const std::vector<mx::array>& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  auto again = [&](auto& operand, const Index& index, const auto& updates) {
    if (spec_.is_atomic) {
      return atomic(op_, operand, index, updates, *reduction_, s);
    }
    return std::vector{
        reduction_ ? scatter(op_, operand, index, updates, *reduction_, s)
                   : gather(op_, operand, index, updates, s)};
  };
  int first_mask = kFirstIndex + spec_.array_count();
  int batch_size = -1;
  int index_ndim = 0;
  bool shares_indices = true;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    bool is_batched = axes[i] >= 0;
    batch_size = is_batched ? inputs[i].shape(axes[i]) : batch_size;
    if (i >= kFirstIndex && i < first_mask) {
      index_ndim = std::max<int>(index_ndim, inputs[i].ndim() - is_batched);
      shares_indices &= !is_batched;
    }
  }
  // MLX still asks when an earlier rule has found that nothing is batched.
  if (batch_size < 0) {
    Index index{spec_, {inputs.begin() + kFirstIndex, inputs.end()}};
    auto outputs = again(inputs[kOperand], index, inputs[kUpdates]);
    return {outputs, std::vector(outputs.size(), -1)};
  }

  auto operand = batch_first(inputs[kOperand], axes[kOperand], s);
  auto shape = operand.shape();
  shape[0] = batch_size;
  operand = mx::broadcast_to(operand, shape, s);

  Index index{spec_, {}};
  index.spec.is_shape_bound = true;
  auto& entries = index.spec.entries;
  entries.insert(
      entries.begin(), {shares_indices ? Entry::Slice : Entry::Array});
  index.spec.index_dim += shares_indices;
  if (!shares_indices) {
    auto items = mx::arange(batch_size, s);
    index.arrays.push_back(with_item_ndim(items, index_ndim, s));
  }
  for (int i = kFirstIndex; i < first_mask; ++i) {
    index.arrays.push_back(
        axes[i] < 0 ? inputs[i]
                    : with_item_ndim(
                          batch_first(inputs[i], axes[i], s), index_ndim, s));
  }

  int batch_dim = shares_indices ? 0 : spec_.index_dim;
  int item_ndim = spec_.sliced_ndim(operand.ndim() - 1) + index_ndim;
  auto on_selection = [&](int i) {
    auto batch =
        with_item_ndim(batch_first(inputs[i], axes[i], s), item_ndim, s);
    return mx::moveaxis(batch, 0, batch_dim, s);
  };
  for (int i = first_mask; i < std::ssize(inputs); ++i) {
    index.arrays.push_back(on_selection(i));
  }
  auto outputs = again(operand, index, on_selection(kUpdates));
  if (!reduction_ || spec_.is_atomic) {
    // Here, as MLX could not move the axis of a float64 result on the GPU.
    outputs.back() = mx::moveaxis(outputs.back(), batch_dim, 0, s);
  }
  return {outputs, std::vector(outputs.size(), 0)};
}

} // namespace mlx_scatter64
