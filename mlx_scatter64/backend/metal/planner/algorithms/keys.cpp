// Plans `group`, `lookup` and `nonzero`.

#include "mlx_scatter64/ops/keys.h"
#include "mlx_scatter64/backend/common/bitmap.h"
#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/metal/planner/algorithms/sort.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"
#include "mlx_scatter64/ops/nonzero.h"

namespace mlx_scatter64 {

using namespace metal;

namespace {

using enum KernelId;

constexpr uint32_t kAllOnes = ~0u;
constexpr Buffer kKeysBuffer = input_buffer(kKeys);

BitmapParams params_of(const BitmapTiles& tiles) {
  return {
      uint32_t(tiles.length),
      uint32_t(tiles.size),
      uint32_t(tiles.count),
      uint32_t(tiles.bit_words()),
      uint32_t(tiles.words())};
}

// A long list of few elements needs more SIMD groups than tiles, to pad it.
ListParams list_of(const BitmapTiles& tiles, uint32_t size, uint32_t padding) {
  return {
      size,
      padding,
      std::max<uint32_t>(tiles.count, size / tuning::kPaddedPlaces)};
}

// The kernels for keys of one word, of two, and of any number.
KernelId
by_width(const mx::array& keys, KernelId one, KernelId two, KernelId any) {
  return key_bytes(keys) == 4 ? one : key_bytes(keys) == 8 ? two : any;
}

KeyTableParams table_for(const mx::array& keys, int64_t queries) {
  return {
      uint32_t(table_bits(keys.shape(0), queries)),
      uint32_t(hash_seed()),
      uint32_t(key_bytes(keys) / kWordBytes)};
}

// Adds the passes that fill a table with every row, and returns the table.
Buffer insert_keys(
    Plan& plan,
    const mx::array& keys,
    KeyTableParams params,
    std::optional<Buffer> entry_of_row) {
  // A key of two words is loaded at once, even if it is two columns.
  plan.input_alignment =
      key_bytes(keys) == sizeof(uint64_t) ? sizeof(uint64_t) : 1;
  int64_t rows = keys.shape(0);
  auto table = plan.add_filled_scratch(int64_t{1} << params.bits, kAllOnes);
  if (rows >= tuning::kSampledRows) {
    // The sample and the rows that it leaves to write are equally many.
    uint32_t bits = bits_to_cover(rows) / 2;
    plan.for_items(
        InsertSample,
        rows >> bits,
        {written(table), kKeysBuffer, params, bits});
  }
  plan.for_items(
      by_width(keys, InsertKeys32, InsertKeys64, InsertAnyKeys),
      rows,
      {written(table),
       kKeysBuffer,
       params,
       written(entry_of_row.value_or(table)),
       uint32_t{entry_of_row.has_value()}});
  return table;
}

// Adds the passes that sort the marked rows by key. Returns their entries.
Buffer sort_first_rows(Plan& plan, const mx::array& keys, Buffer bitmap) {
  int64_t rows = keys.shape(0);
  BitmapTiles tiles(rows);
  auto count = output_buffer(kGroupCount);
  EntryList list{add_entries(plan, rows), add_entries(plan, rows), count, rows};
  plan.for_simd_groups(
      ListRowsToSort,
      tiles.count,
      {written(list.entries), bitmap, params_of(tiles), list_of(tiles, 0, 0)});
  plan_sort_of_rows(plan, list, keys, kKeysBuffer, true);
  return list.entries;
}

} // namespace

Plan Group::plan(const Arrays& inputs) const {
  auto& keys = inputs[kKeys];
  int64_t rows = keys.shape(0);
  BitmapTiles tiles(rows);
  ScatterPlan plan;
  // Each row's entry, and then its group's first row.
  auto links = plan.add_scratch(rows * kWordBytes);
  auto params = table_for(keys, 0);
  auto table = insert_keys(plan, keys, params, links);

  auto bitmap = plan.add_scratch(tiles.words() * kWordBytes);
  auto count = output_buffer(kGroupCount);
  plan.for_simd_groups(
      MarkFirstRows,
      tiles.count,
      {written(bitmap), written(links), table, params.bits, params_of(tiles)});
  plan.for_simd_groups(
      SumTileCounts, 1, {written(bitmap), written(count), params_of(tiles)});

  auto numbers = table;
  // An empty output has no buffer to bind.
  auto first = written(size_ > 0 ? output_buffer(kFirstRows) : numbers);
  auto list = list_of(tiles, size_, kAllOnes);
  if (sorts_) {
    auto entries = sort_first_rows(plan, keys, bitmap);
    plan.for_items(
            NumberSortedRows,
            std::max<int64_t>(rows, size_),
            {first, entries, count, list, written(numbers)})
        .load_in_batches();
  } else {
    plan.for_simd_groups(
        NumberFirstRows,
        list.simd_groups,
        {first, bitmap, params_of(tiles), list, written(numbers)});
  }

  plan.indices = {links};
  Layout by_link{
      .dims = {{.size = rows, .position_stride = 1, .index_strides = {1}}},
      .axes = {{mx::uint32, rows, 1}}};
  plan.for_sites(
      KernelId::Gather,
      by_link,
      {written(output_buffer(kIds)),
       numbers,
       numbers,
       Operation{.element_bytes = kWordBytes}});
  return plan;
}

Plan SortKeys::plan(const Arrays& inputs) const {
  uint32_t rows = inputs[kKeys].shape(0);
  Plan plan;
  EntryList list{add_entries(plan, rows), add_entries(plan, rows), rows, rows};
  plan_sort_of_rows(plan, list, inputs[kKeys], kKeysBuffer, false);
  plan.for_items(
          NumberSortedRows,
          rows,
          {written(output_buffer(kOrder)),
           list.entries,
           rows,
           ListParams{rows},
           written(output_buffer(kPlaces))})
      .load_in_batches();
  return plan;
}

Plan Lookup::plan(const Arrays& inputs) const {
  auto &keys = inputs[kKeys], &queries = inputs[kQueries];
  Plan plan;
  int64_t count = queries.size() / keys.shape(1);
  auto params = table_for(keys, count);
  auto table = insert_keys(plan, keys, params, std::nullopt);
  plan.for_items(
      by_width(keys, FindKeys32, FindKeys64, FindAnyKeys),
      count,
      {written(output_buffer(0)),
       input_buffer(kQueries),
       table,
       kKeysBuffer,
       params});
  return plan;
}

Plan MarkNonzero::plan(const Arrays& inputs) const {
  auto& x = inputs[0];
  constexpr KernelId kBySize[] = {
      MarkNonzero8, MarkNonzero16, MarkNonzero32, MarkNonzero64};
  BitmapTiles tiles(spec_.length);
  int64_t items = x.size() / spec_.length;
  auto bitmaps = written(output_buffer(kBitmap));
  Plan plan;
  plan.for_simd_groups(
      kBySize[bits_to_cover(x.itemsize())],
      items * tiles.count,
      {bitmaps, input_buffer(0), spec_.value_bits, params_of(tiles)});
  plan.for_simd_groups(
      SumTileCounts,
      items,
      {bitmaps, written(output_buffer(kMarkCount)), params_of(tiles)});
  return plan;
}

Plan ListMarked::plan(const Arrays& inputs) const {
  auto& bitmap = inputs[0];
  BitmapTiles tiles(element_count(spec_.shape));
  int64_t items = bitmap.size() / bitmap.shape(-1);
  uint32_t stride = tiles.length;
  Plan plan;
  for (int axis = 0; uint32_t extent : spec_.shape) {
    auto list = list_of(tiles, spec_.size, spec_.fills[axis]);
    plan.for_simd_groups(
        spec_.shape.size() == 1 ? ListPositions : ListCoordinates,
        items * list.simd_groups,
        {written(output_buffer(axis++)),
         input_buffer(0),
         params_of(tiles),
         list,
         stride /= extent,
         extent});
  }
  return plan;
}

} // namespace mlx_scatter64
