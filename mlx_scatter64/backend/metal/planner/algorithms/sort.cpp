#include "mlx_scatter64/backend/metal/planner/algorithms/sort.h"

#include <utility>

#include "mlx_scatter64/ops/sort.h"

namespace mlx_scatter64 {

using enum metal::KernelId;

namespace metal {

Buffer add_entries(Plan& plan, int64_t most) {
  auto unit = most <= tuning::kShortSort ? 1 : int{kSortTileSize};
  return plan.add_scratch(tiles_to_cover(most, unit) * unit * sizeof(uint64_t));
}

void plan_sort(Plan& plan, EntryList& list, int bits) {
  auto& [entries, spare, count, most] = list;
  if (most <= tuning::kShortSort) {
    plan.for_simd_groups(
        SortByCounting, most, {written(spare), entries, count});
    return std::swap(entries, spare);
  }
  auto tiles = tiles_to_cover(most, kSortTileSize);
  auto counts =
      plan.add_scratch((1 + (kDigitValues + 1) * (tiles + 1)) * kWordBytes);
  auto for_tiles = [&](KernelId id, Arguments arguments) {
    auto& pass = plan.for_threads(id, tiles * kDigitValues, arguments);
    pass.threads = kDigitValues;
    pass.needs_all_threads = true;
  };
  uint32_t rounds = tiles_to_cover(bits, kDigitBits);
  RoundParams step{0, rounds, tiles <= kFewCounts};
  for (; step.round < rounds; ++step.round) {
    for_tiles(
        CountDigits, {written(counts), written(entries), spare, count, step});
    plan.for_simd_groups(
        SumDigitCounts,
        kDigitValues / (step.has_few_tiles ? kSimdWidth : 1) +
            (step.round == 0),
        {written(counts), count, step});
    for_tiles(
        MoveEntries, {counts, written(entries), written(spare), count, step});
  }
  if (rounds % 2 != 0) {
    std::swap(entries, spare);
  }
  plan.release(counts);
}

void plan_sort_of_rows(
    Plan& plan,
    EntryList& list,
    const mx::array& keys,
    Buffer key_buffer,
    SortRule rule,
    bool has_list) {
  KeyMatrixParams params{rule, uint32_t(keys.shape(1)), has_list};
  int bytes = keys.itemsize(), by_size = std::countr_zero(keys.itemsize());
  auto& [entries, spare, count, most] = list;
  if (most <= tuning::kShortSort) {
    plan.for_simd_groups(
        std::array{
            SortFewRows8, SortFewRows16, SortFewRows32, SortFewRows64}[by_size],
        most,
        {written(spare), entries, count, key_buffer, params});
    return std::swap(entries, spare);
  }
  auto load = std::array{
      LoadSortKeys8, LoadSortKeys16, LoadSortKeys32, LoadSortKeys64}[by_size];
  for (auto column = params.columns; column-- > 0;) {
    for (KeyWord word{column}; word.is_high * kWordBytes < bytes;
         ++word.is_high) {
      plan.for_items(
              load, most, {written(entries), count, key_buffer, params, word})
          .load_in_batches();
      params.has_list = true;
      plan_sort(plan, list, 8 * std::min<int>(bytes, kWordBytes));
    }
  }
}

} // namespace metal

metal::Plan SortRows::plan(const Arrays& inputs) const {
  using namespace metal;
  uint32_t rows = inputs[0].shape(0);
  Plan plan;
  EntryList list{add_entries(plan, rows), add_entries(plan, rows), rows, rows};
  int last = inputs.size() - 1;
  for (int n = last; n >= 0; --n) {
    plan_sort_of_rows(
        plan, list, inputs[n], input_buffer(n), spec_.rules[n], n < last);
  }
  Arguments arguments{written(output_buffer(kOrder)), list.entries};
  if (spec_.gives_places) {
    arguments.insert(
        arguments.end(),
        {rows, ListParams{rows}, written(output_buffer(kPlaces))});
  }
  auto id = spec_.gives_places ? NumberSortedRows : ListSortedRows;
  plan.for_items(id, rows, arguments).load_in_batches();
  return plan;
}

} // namespace mlx_scatter64
