#include "mlx_scatter64/backend/metal/planner/keys.h"

#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/common/marks.h"
#include "mlx_scatter64/backend/metal/planner/sort.h"
#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

constexpr uint32_t kAllOnes = ~0u;

// Adds the passes of kernels/algorithms/marks.metal.
struct MarkPlanner : PlanBuilder {
  MarkTiles tiles;
  int64_t items;

  MarkPlanner(int64_t length, int64_t items) : tiles(length), items(items) {
    source = input_buffer(0);
    auto& params = operation.marks;
    params.length = length;
    params.tile_size = tiles.size;
    params.tile_count = tiles.count;
    params.bit_words = tiles.bit_words();
    params.words = tiles.words();
  }

  Pass& mark(Action action, Buffer marks) {
    return collective(action, items * tiles.count, marks);
  }

  void sum(Buffer marks, Buffer totals) {
    collective(Action::SumMarks, items, marks).scratch = totals;
  }

  Pass& list(Action action, Buffer marks, Buffer target, int64_t size) {
    auto& params = operation.marks;
    params.list_size = size;
    // A long list of few marks needs more SIMD groups, to pad it.
    params.listers = std::max(tiles.count, size / tuning::kPaddedPlaces);
    auto& pass = collective(action, items * params.listers, target);
    pass.lookup = marks;
    return pass;
  }
};

struct KeyActions {
  Action insert;
  Action find;
};

KeyActions actions_for(const mx::array& keys) {
  using enum Action;
  switch (key_bytes(keys)) {
    case sizeof(uint32_t):
      return {InsertKeys32, FindKeys32};
    case sizeof(uint64_t):
      return {InsertKeys64, FindKeys64};
    default:
      return {InsertAnyKeys, FindAnyKeys};
  }
}

// Adds the passes that fill a table of 2^bits entries with every row. Returns
// the table.
Buffer insert_keys(
    PlanBuilder& builder,
    const mx::array& keys,
    int bits,
    std::optional<Buffer> entry_of_row) {
  int64_t rows = keys.shape(0);
  auto table =
      builder.add_filled_table(kAllOnes, {int64_t{1} << bits, kSingleWord});
  auto& operation = builder.operation;
  operation.table_bits = bits;
  operation.keys.key_words = key_bytes(keys) / kWordBytes;
  operation.keys.notes_entries = entry_of_row.has_value();
  if (rows >= tuning::kSampledRows) {
    // The sample and the rows that it leaves to write are equally many.
    operation.keys.sample_bits = bits_to_cover(rows) / 2;
    builder.sweep(
        Action::InsertSample, rows >> operation.keys.sample_bits, table);
  }
  builder.sweep(actions_for(keys).insert, rows, table).scratch = entry_of_row;
  return table;
}

// Adds the passes that sort the marked rows by key. Returns their entries.
Buffer
sort_first_rows(MarkPlanner& builder, const mx::array& keys, Buffer marks) {
  int64_t rows = keys.shape(0);
  auto count = output_buffer(kGroupCount);
  auto entries = builder.add_scratch(rows * kEntryBytes);
  auto spare = builder.add_scratch(rows * kEntryBytes);
  builder.list(Action::ListRowsToSort, marks, entries, 0);

  auto& operation = builder.operation;
  operation.encoding = encoding_of(keys.dtype());
  operation.element_bytes = keys.itemsize();
  Sorter sorter(builder, rows, count);
  int width = 8 * keys.itemsize();
  for (int column = keys.shape(1) - 1; column >= 0; --column) {
    for (int shift = 0; shift < width; shift += kSortedKeyBits) {
      operation.keys.column = column;
      operation.keys.column_shift = shift;
      builder.sweep(Action::NextSortKeys, rows, entries).scratch = count;
      sorter.sort(entries, spare, std::min<int>(width - shift, kSortedKeyBits));
    }
  }
  return entries;
}

} // namespace

Plan plan_group(const mx::array& keys, const GroupSpec& spec) {
  int64_t rows = keys.shape(0);
  MarkPlanner builder(rows, 1);
  // Each row's entry, and then its group's first row.
  auto links = builder.add_scratch(rows * kWordBytes);
  auto table = insert_keys(builder, keys, table_bits(rows, 0), links);

  auto marks = builder.add_scratch(builder.tiles.words() * kWordBytes);
  auto& mark = builder.mark(Action::MarkFirstRows, marks);
  mark.scratch = links;
  mark.lookup = table;
  builder.sum(marks, output_buffer(kGroupCount));

  auto numbers = table;
  // An empty output has no buffer to bind.
  auto first = spec.size > 0 ? output_buffer(kFirstRows) : numbers;
  builder.operation.marks.padding = kAllOnes;
  if (spec.sorts) {
    auto entries = sort_first_rows(builder, keys, marks);
    builder.operation.marks.list_size = spec.size;
    auto& pass = builder.sweep(
        Action::NumberSortedRows, std::max<int64_t>(rows, spec.size), first);
    pass.source = output_buffer(kGroupCount);
    pass.lookup = entries;
    pass.scratch = numbers;
  } else {
    builder.list(Action::NumberFirstRows, marks, first, spec.size).scratch =
        numbers;
  }

  builder.operation.element_bytes = kWordBytes;
  builder.indices = {links};
  Layout by_link{
      .dims = {{.size = rows, .position_stride = 1, .index_strides = {1}}},
      .axes = {{mx::uint32, rows, 1}}};
  builder.add(Action::Gather, by_link, output_buffer(kIds)).lookup = numbers;
  return std::move(builder.plan);
}

Plan plan_lookup(const mx::array& keys, const mx::array& queries) {
  PlanBuilder builder{.source = input_buffer(kKeys)};
  int64_t count = queries.size() / keys.shape(1);
  auto table = insert_keys(
      builder, keys, table_bits(keys.shape(0), count), std::nullopt);
  auto& pass = builder.sweep(actions_for(keys).find, count, kResultBuffer);
  pass.lookup = input_buffer(kQueries);
  pass.scratch = table;
  return std::move(builder.plan);
}

Plan plan_marks(const mx::array& x, const MarkSpec& spec) {
  MarkPlanner builder(spec.length, x.size() / spec.length);
  builder.operation.element_bytes = x.itemsize();
  builder.operation.marks.value_bits = spec.value_bits;
  builder.mark(
      x.itemsize() == 1 ? Action::MarkNonzeroBytes : Action::MarkNonzero,
      output_buffer(kMarks));
  builder.sum(output_buffer(kMarks), output_buffer(kMarkCount));
  return std::move(builder.plan);
}

Plan plan_lists(const mx::array& marks, const ListSpec& spec) {
  MarkPlanner builder(
      element_count(spec.shape), marks.size() / marks.shape(-1));
  auto& params = builder.operation.marks;
  params.stride = builder.tiles.length;
  for (int axis = 0; axis < std::ssize(spec.shape); ++axis) {
    params.stride /= spec.shape[axis];
    params.extent = spec.shape[axis];
    params.padding = spec.fills[axis];
    builder.list(
        spec.shape.size() == 1 ? Action::ListPositions
                               : Action::ListCoordinates,
        input_buffer(0),
        output_buffer(axis),
        spec.size);
  }
  return std::move(builder.plan);
}

} // namespace mlx_scatter64::metal
