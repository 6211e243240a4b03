#include "mlx_scatter64/backend/metal/planner/sort.h"

#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

Sorter::Sorter(
    PlanBuilder& builder,
    int64_t count,
    std::optional<Buffer> in_use)
    : builder_(builder), count_(count), in_use_(in_use) {
  auto& params = builder.operation.sort;
  params.entry_count = count;
  params.has_count = in_use.has_value();
  if (count <= tuning::kShortSort) {
    return;
  }
  params.tile_size = std::max<int64_t>(
      tiles_to_cover(count, tuning::kSortTiles * kSimdWidth) * kSimdWidth,
      tuning::kSortTileSize);
  tiles_ = tiles_to_cover(count, params.tile_size);
  counts_ = builder.add_scratch((tiles_ + 1) * kSimdWidth * kWordBytes);
}

void Sorter::sort(Buffer& entries, Buffer& spare, int bits) {
  auto reading_entries = [&](Pass& pass) -> Pass& {
    pass.lookup = entries;
    pass.scratch = in_use_;
    return pass;
  };
  if (!counts_) {
    reading_entries(
        builder_.add(Action::SortByCounting, sweep_layout(count_), spare));
    return std::swap(entries, spare);
  }
  auto& params = builder_.operation.sort;
  for (int shift = 0; shift < bits; shift += kSimdBits) {
    params.digit_shift = shift;
    reading_entries(builder_.collective(Action::CountDigits, tiles_, *counts_));
    builder_.collective(Action::SumCounts, kSimdWidth, *counts_).scratch =
        in_use_;
    reading_entries(builder_.collective(Action::MoveEntries, tiles_, spare))
        .source = *counts_;
    std::swap(entries, spare);
  }
}

} // namespace mlx_scatter64::metal
