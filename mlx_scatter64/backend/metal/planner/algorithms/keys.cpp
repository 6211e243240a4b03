// Plans `group` and `lookup`.

#include "mlx_scatter64/ops/keys.h"
#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/metal/planner/algorithms/key_table.h"
#include "mlx_scatter64/backend/metal/planner/algorithms/sort.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"
#include "mlx_scatter64/ops/sort.h"

namespace mlx_scatter64 {

using namespace metal;

namespace {

using enum KernelId;

constexpr Buffer kKeysBuffer = input_buffer(kKeys);

// Adds the passes that fill a table with every row.
void insert_keys(
    Plan& plan,
    const HashTable& table,
    std::optional<Buffer> entry_of_row) {
  insert_sample(plan, table);
  plan.for_items(
      table.by_width(InsertKeys32, InsertKeys64, InsertAnyKeys),
      table.params.rows,
      table.arguments(
          true,
          {written(entry_of_row.value_or(table.entries)),
           uint32_t{entry_of_row.has_value()}}));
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
  plan_sort_of_rows(
      plan, list, keys, kKeysBuffer, sort_rule_of(keys.dtype()), true);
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
  auto table = add_table(plan, keys, kKeys, table_bits(rows, 0));
  insert_keys(plan, table, links);
  auto count = output_buffer(kGroupCount);
  auto bitmap = mark_first_rows(plan, table, links, count);

  auto numbers = table.entries;
  // An empty output has no buffer to bind.
  auto first = written(size_ > 0 ? output_buffer(kFirstRows) : numbers);
  auto list = list_of(tiles, size_, kNoRow);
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

Plan Lookup::plan(const Arrays& inputs) const {
  auto &keys = inputs[kKeys], &queries = inputs[kQueries];
  int64_t rows = keys.shape(0), count = key_count(queries);
  auto found = output_buffer(0);
  Plan plan;
  if (!hashes_queries(rows, count)) {
    auto table = add_table(plan, keys, kKeys, table_bits(rows, count));
    insert_keys(plan, table, std::nullopt);
    plan.for_items(
        table.by_width(FindKeys32, FindKeys64, FindAnyKeys),
        count,
        table.arguments(false, {input_buffer(kQueries), written(found)}));
    return plan;
  }
  // The matches follow the entries, so that one pass clears both.
  int bits = table_bits(count, rows);
  auto table = add_table(plan, queries, kQueries, bits, int64_t{1} << bits);
  auto matches = table.entries;
  matches.offset = kWordBytes << bits;
  insert_keys(plan, table, found);
  uint32_t stride_bits = sample_bits(rows);
  plan.for_items(
      MatchSample,
      rows >> stride_bits,
      table.arguments(false, {kKeysBuffer, written(matches), stride_bits}));
  plan.for_items(
      table.by_width(MatchKeys32, MatchKeys64, MatchAnyKeys),
      rows,
      table.arguments(false, {kKeysBuffer, written(matches)}));
  plan.for_items(ReadMatches, count, {written(found), matches, table.params});
  return plan;
}

} // namespace mlx_scatter64
