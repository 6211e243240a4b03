// Plans the ops of a KeyTable.

#include "mlx_scatter64/ops/lasting_table.h"
#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/metal/planner/algorithms/key_table.h"

namespace mlx_scatter64 {

using namespace metal;
using enum KernelId;

namespace {

constexpr Buffer kBatchBuffer = input_buffer(kBatch);

// `buffer` says whether the table's arrays are inputs or outputs.
HashTable
lasting_table(Plan& plan, const Arrays& inputs, Buffer (*buffer)(int)) {
  return HashTable::of(
      plan,
      buffer(kTableEntries),
      bits_to_cover(inputs[kTableEntries].size()),
      inputs[kTableKeys],
      buffer(kTableKeys),
      input_buffer(kTableSeed));
}

} // namespace

Plan FindIds::plan(const Arrays& inputs) const {
  Plan plan;
  auto table = lasting_table(plan, inputs, input_buffer);
  plan.for_items(
      table.by_width(FindIds32, FindIds64, FindAnyIds),
      key_count(inputs[kBatch]),
      table.arguments(false, {kBatchBuffer, written(output_buffer(0))}));
  return plan;
}

Plan AssignIds::plan(const Arrays& inputs) const {
  auto& batch = inputs[kBatch];
  int64_t rows = key_count(batch);
  Plan plan;
  auto table = lasting_table(plan, inputs, input_buffer);
  auto links = plan.add_scratch(rows * kWordBytes);
  auto count = plan.add_scratch(kWordBytes);
  auto ids = written(output_buffer(kAssignedIds));

  auto scratch = add_table(plan, batch, kBatch, table_bits(rows, 0), 1);
  insert_sample(plan, scratch);
  plan.for_items(
      table.by_width(FindOrGroup32, FindOrGroup64, FindOrGroupAny),
      rows,
      table.arguments(false, scratch.arguments(true, {written(links), ids})));
  auto bitmap = mark_first_rows(plan, scratch, links, count);

  BitmapTiles tiles(rows);
  auto numbers = scratch.entries;
  auto list = list_of(tiles, rows, kNoRow);
  plan.for_simd_groups(
      NumberFirstRows,
      list.simd_groups,
      {written(output_buffer(kAssignedRows)),
       bitmap,
       params_of(tiles),
       list,
       written(numbers)});
  plan.for_items(
      GiveNewIds,
      rows,
      {ids,
       links,
       numbers,
       count,
       limit_,
       input_buffer(kTableSize),
       input_buffer(kDropped),
       written(output_buffer(kAssignedSize)),
       written(output_buffer(kAssignedDropped))});
  return plan;
}

Plan AppendKeys::plan(const Arrays& inputs) const {
  Plan plan;
  auto table = lasting_table(plan, inputs, output_buffer);
  plan.for_items(
      table.by_width(AppendKeys32, AppendKeys64, AppendAnyKeys),
      inputs[kNewRows].size(),
      {written(table.entries),
       written(table.keys),
       table.params,
       table.seed,
       kBatchBuffer,
       input_buffer(kNewRows),
       input_buffer(kTableSize),
       input_buffer(kNewSize)});
  return plan;
}

} // namespace mlx_scatter64
