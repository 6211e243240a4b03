#include <algorithm>
#include <cstdlib>

#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"

namespace mlx_scatter64::metal {

namespace {

// Whether the first dimension alone goes through one index array.
bool has_one_index(const Layout& layout, size_t ndim) {
  return layout.dims.size() == ndim && layout.axes.size() == 1 &&
      !layout.axes[0].is_mask() && layout.dims[0].slot_stride == 0;
}

bool has_rows(const Layout& layout) {
  return has_one_index(layout, 2) && layout.dims[1].keeps_indices();
}

bool is_flat(const Layout& layout) {
  bool has_short_rows =
      has_rows(layout) && layout.dims[1].size < tuning::kShortestRow;
  return (has_one_index(layout, 1) || has_short_rows) &&
      layout.dims[0].index_strides[0] == 1 &&
      layout.axes[0].dtype.size() >= 4 && layout.mode == Mode::Drop;
}

bool is_rows(const Layout& layout) {
  return has_rows(layout) && layout.dims[0].size >= tuning::kFewestRows &&
      layout.dims[1].size >= tuning::kShortestRow;
}

} // namespace

bool fits_32_bits(const Layout& layout) {
  int64_t update = 0;
  int64_t slot = layout.origin + (layout.row_count() - 1) * layout.row_pitch;
  int64_t position = 0;
  int64_t index = 0;
  for (auto& dim : layout.dims) {
    update += (dim.size - 1) * std::abs(dim.update_stride);
    slot += (dim.size - 1) * std::max<int64_t>(dim.slot_stride, 0);
    position += (dim.size - 1) * dim.position_stride;
    int64_t widest = 0;
    for (auto stride : dim.index_strides) {
      widest = std::max(widest, std::abs(stride));
    }
    index += (dim.size - 1) * widest;
  }
  auto count = layout.update_count();
  return std::max({update, slot, position, index, layout.row_pitch, count}) <=
      tuning::kNarrowLimit;
}

TableParams Table::params() const {
  return {bits, block_bits, uint32_t(hash_seed())};
}

std::vector<PositionDim> position_dims(const Layout& layout) {
  std::vector<PositionDim> dims;
  auto positions = positions_layout(layout);
  do {
    auto dim = positions.pop_dim();
    dims.push_back(
        {positions.dims.empty() ? 0 : uint64_t(dim.size), dim.update_stride});
  } while (!positions.dims.empty());
  return dims;
}

Pass& ScatterPlan::for_sites(
    KernelId id,
    const Layout& layout,
    Arguments arguments) {
  using enum Addressing;
  Kernel kernel{id, Walk, !fits_32_bits(layout), operation.reduction};
  if (!kernel.is_wide && request.forced != Strategy::Walk) {
    if (is_flat(layout) && has_kernel(id, Flat32)) {
      kernel.addressing = layout.axes[0].dtype.size() == 4 ? Flat32 : Flat64;
    } else if (is_rows(layout) && has_kernel(id, Rows)) {
      kernel.addressing = Rows;
    }
  }
  auto count = layout.update_count();
  Sites sites{layout, {indices.begin(), indices.begin() + layout.axes.size()}};
  auto& pass = passes.emplace_back(
      Pass{
          kernel,
          std::move(arguments),
          count,
          steps_to_fill(count),
          std::move(sites)});
  if (kernel.addressing != Walk) {
    pass.load_in_batches();
  }
  return pass;
}

void ScatterPlan::reduce(
    KernelId id,
    const Layout& layout,
    int64_t slots,
    Table table) {
  bool is_scratch = table.buffer.role == Buffer::Role::Scratch;
  auto& pass = for_sites(
      id,
      layout,
      {written(table.buffer),
       table.params(),
       kUpdatesBuffer,
       operation,
       written(result),
       position_dims(layout)});
  table.widen_if_needed(pass);
  auto per_word = std::max<int64_t>(kWordBytes / operation.element_bytes, 1);
  strategy = apply_strategy(pass, slots, is_scratch ? 1 : per_word, request);
  request.check(strategy);
}

// A pass over a table needs offsets as wide as those of the passes that fill
// it.

Table ScatterPlan::add_table(KernelId reset, Table table) {
  table.buffer = add_scratch(table.words() * kWordBytes);
  for_items(reset, table.cells(), {written(table.buffer), table.params()})
      .kernel.is_wide |= is_wide || table.is_wide();
  return table;
}

Table ScatterPlan::add_filled_table(uint32_t word, Table table) {
  table.buffer = add_filled_scratch(table.words(), word, is_wide);
  return table;
}

void ScatterPlan::finish(KernelId id, const Table& table, Arguments more) {
  more.insert(
      more.begin(),
      {written(kResultBuffer), written(table.buffer), table.params()});
  auto& pass = for_items(id, table.cells(), std::move(more));
  pass.kernel.is_wide |= is_wide || table.is_wide();
  pass.load_in_batches();
}

} // namespace mlx_scatter64::metal
