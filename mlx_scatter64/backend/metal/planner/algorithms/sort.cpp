#include "mlx_scatter64/backend/metal/planner/algorithms/sort.h"

#include <utility>

namespace mlx_scatter64::metal {

using enum KernelId;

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
    bool has_list) {
  uint32_t column_words = keys.itemsize() / kWordBytes;
  KeyColumnParams params{
      column_words * keys.shape(1),
      column_words,
      mx::issubdtype(keys.dtype(), mx::signedinteger)};
  auto& [entries, spare, count, most] = list;
  if (most <= tuning::kShortSort) {
    plan.for_simd_groups(
        SortFewRows,
        most,
        {written(spare),
         entries,
         count,
         key_buffer,
         params,
         uint32_t{has_list}});
    return std::swap(entries, spare);
  }
  for (auto word = params.key_words; word-- > 0;) {
    plan.for_items(
            LoadSortKeys,
            most,
            {written(entries),
             count,
             key_buffer,
             params,
             uint32_t{std::exchange(has_list, true)},
             word})
        .load_in_batches();
    plan_sort(plan, list, 8 * kWordBytes);
  }
}

} // namespace mlx_scatter64::metal
