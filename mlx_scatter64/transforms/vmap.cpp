// The vmap rule, which turns a batch of calls into one call. The batch becomes
// the operand's first axis. If all items have the same indices, that axis is
// taken whole. Otherwise one more index array gives each item its own place on
// it.

#include "mlx/ops.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/ops/primitives.h"
#include "mlx_scatter64/transforms/batches.h"

namespace mlx_scatter64 {

namespace {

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

std::pair<Arrays, std::vector<int>> Indexing::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  int first_mask = kFirstIndex + spec_.index.array_count();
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
    return with_axis(rebuilt({spec_, inputs, s}), -1);
  }

  auto operand = whole_batch(inputs[kOperand], axes[kOperand], batch_size, s);

  auto spec = spec_;
  spec.options.has_fixed_shapes = true;
  spec.request = {};
  auto& entries = spec.index.entries;
  // With an array, the items would number their updates in one sequence.
  bool is_paired = !shares_indices && dynamic_cast<ArgExtremum*>(this);
  entries.insert(
      entries.begin(),
      shares_indices  ? Entry(entry::Slice{})
          : is_paired ? Entry(entry::Paired{-1 - index_ndim})
                      : entry::Array{});
  spec.index.index_dim += shares_indices;

  // Where the batch lies in the selection, and so in the updates and masks.
  int batch_dim = shares_indices ? 0 : spec_.index.index_dim;
  int item_ndim = spec_.index.sliced_ndim(operand.ndim() - 1) + index_ndim;
  auto batch_of = [&](int i, int ndim) {
    return with_item_ndim(batch_first(inputs[i], axes[i], s), ndim, s);
  };
  auto on_selection = [&](int i) {
    return mx::moveaxis(batch_of(i, item_ndim), 0, batch_dim, s);
  };

  std::vector batched{operand, on_selection(kUpdates)};
  if (!shares_indices && !is_paired) {
    batched.push_back(with_item_ndim(mx::arange(batch_size, s), index_ndim, s));
  }
  for (int i = kFirstIndex; i < first_mask; ++i) {
    batched.push_back(axes[i] < 0 ? inputs[i] : batch_of(i, index_ndim));
  }
  for (int i = first_mask; i < std::ssize(inputs); ++i) {
    bool is_counts =
        dynamic_cast<FloatMean*>(this) && i + 1 == std::ssize(inputs);
    batched.push_back(
        is_counts ? batch_of(i, operand.ndim() - 1) : on_selection(i));
  }
  auto outputs = rebuilt({std::move(spec), std::move(batched), s});
  if (outputs.size() > 1 || dynamic_cast<Gather*>(this)) {
    // The last output has the shape of the selection.
    // vmap would move the axis for us, but cannot for float64 on the GPU.
    outputs.back() = mx::moveaxis(outputs.back(), batch_dim, 0, s);
  }
  return with_axis(within_memory(op(), outputs, inputs), 0);
}

} // namespace mlx_scatter64
