#include "mlx_scatter64/backend/metal/planner/algorithms/key_table.h"

#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/common/key_table.h"

namespace mlx_scatter64::metal {

using enum KernelId;

HashTable HashTable::of(
    Plan& plan,
    Buffer entries,
    int bits,
    const mx::array& keys,
    Buffer keys_buffer,
    Argument seed) {
  // A key of two words is loaded at once, even if it is two columns.
  plan.input_alignment =
      key_bytes(keys) == sizeof(uint64_t) ? sizeof(uint64_t) : 1;
  KeyTableParams params{
      uint32_t(bits),
      uint32_t(key_count(keys)),
      uint32_t(key_bytes(keys) / kWordBytes)};
  return {entries, keys_buffer, params, std::move(seed)};
}

Arguments HashTable::arguments(bool writes_entries, const Arguments& rest)
    const {
  Arguments all{{entries, writes_entries}, keys, params, seed};
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

HashTable add_table(
    Plan& plan,
    const mx::array& keys,
    int input,
    int bits,
    int64_t spare) {
  auto entries = plan.add_filled_scratch((int64_t{1} << bits) + spare, 0);
  return HashTable::of(
      plan, entries, bits, keys, input_buffer(input), uint32_t(hash_seed()));
}

void insert_sample(Plan& plan, const HashTable& table) {
  if (auto rows = table.params.rows; rows >= tuning::kSampledRows) {
    uint32_t bits = sample_bits(rows);
    plan.for_items(InsertSample, rows >> bits, table.arguments(true, {bits}));
  }
}

Buffer mark_first_rows(
    Plan& plan,
    const HashTable& table,
    Buffer links,
    Buffer count) {
  BitmapTiles tiles(table.params.rows);
  auto bitmap = plan.add_scratch(tiles.words() * kWordBytes);
  plan.for_simd_groups(
      MarkFirstRows,
      tiles.count,
      {written(bitmap),
       written(links),
       table.entries,
       table.params.bits,
       params_of(tiles)});
  plan.for_simd_groups(
      SumTileCounts, 1, {written(bitmap), written(count), params_of(tiles)});
  return bitmap;
}

} // namespace mlx_scatter64::metal
