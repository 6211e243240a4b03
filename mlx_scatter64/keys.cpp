#include "mlx_scatter64/keys.h"

#include <numeric>

#include "mlx/ops.h"
#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/capacity.h"
#include "mlx_scatter64/compat.h"
#include "mlx_scatter64/errors.h"
#include "mlx_scatter64/graph_memory.h"
#include "mlx_scatter64/transforms/batches.h"
#include "mlx_scatter64/where.h"

namespace mlx_scatter64 {

namespace {

using Arrays = std::vector<mx::array>;

constexpr double kIdBytes = sizeof(int32_t);

// `rows` counts those of a whole batch.
void check_rows(std::string_view op, const char* role, double rows) {
  if (rows > kMaxKeyRows) {
    fail(
        op,
        "Cannot take ",
        int64_t(rows),
        " ",
        role,
        ", past the limit of ",
        kMaxKeyRows,
        " in one call or batch. Split the call.");
  }
}

double table_bytes(int64_t rows, int64_t queries) {
  return (int64_t{1} << table_bits(rows, queries)) * kIdBytes;
}

// Besides the table, a backend needs one int32 for each row. A sort needs two
// lists, which on the GPU have room for every row.
std::vector<double> scratch_buffers(const mx::array& keys, GroupSpec spec) {
  int rows = keys.shape(0);
  double list = spec.sorts ? 2 * kIdBytes * rows : 0;
  return {
      bytes_to_lay_out(keys),
      table_bytes(rows, 0),
      kIdBytes * rows,
      list,
      list};
}

// The keys of a batch as one matrix, with the number of each key's item as a
// new first column. So items share no key, and their groups are in order.
mx::array with_item_column(const mx::array& batch, int items, mx::Stream s) {
  auto shape = batch.shape();
  shape[0] = items;
  auto keys = mx::broadcast_to(batch, shape, s);
  mx::Shape along_batch(shape.size(), 1);
  along_batch[0] = items;
  auto numbers = mx::astype(mx::arange(items, s), batch.dtype(), s);
  shape.back() = 1;
  numbers = mx::broadcast_to(mx::reshape(numbers, along_batch, s), shape, s);
  return mx::flatten(mx::concatenate({numbers, keys}, -1, s), 0, -2, s);
}

// From rows of that matrix to rows of their own items. It keeps -1.
mx::array within_items(const mx::array& batch, int rows, mx::Stream s) {
  mx::Shape along_batch(batch.ndim(), 1);
  along_batch[0] = batch.shape(0);
  auto starts = mx::multiply(mx::arange(batch.shape(0), s), mx::array(rows), s);
  auto own = mx::subtract(batch, mx::reshape(starts, along_batch, s), s);
  return mx::maximum(own, mx::array(-1), s);
}

} // namespace

double scratch_of_group(const mx::array& keys, GroupSpec spec) {
  auto buffers = scratch_buffers(keys, spec);
  return std::reduce(buffers.begin(), buffers.end());
}

double scratch_of_lookup(const mx::array& keys, const mx::array& queries) {
  return bytes_to_lay_out(keys) + bytes_to_lay_out(queries) +
      table_bytes(keys.shape(0), queries.size() / queries.shape(-1));
}

Arrays group_rows(const mx::array& keys, GroupSpec spec, mx::Stream s) {
  constexpr std::string_view op = "group";
  int rows = keys.shape(0);
  check_rows(op, "keys", rows);
  check_rows(op, "groups", spec.size);
  auto buffers = scratch_buffers(keys, spec);
  buffers.insert(buffers.end(), {kIdBytes * rows, kIdBytes * spec.size});
  check_buffers(
      op, [&] { return text_of("Grouping ", rows, " keys"); }, buffers, s);
  if (rows == 0) {
    return {
        mx::zeros({0}, mx::int32, s),
        mx::full({spec.size}, -1, s),
        mx::array(0)};
  }
  return mx::array::make_arrays(
      {{rows}, {spec.size}, {}},
      std::vector(3, mx::int32),
      std::make_shared<Group>(s, op, spec),
      {keys});
}

mx::array
look_up_rows(const mx::array& keys, const mx::array& queries, mx::Stream s) {
  constexpr std::string_view op = "lookup";
  auto shape = queries.shape();
  shape.pop_back();
  double count = element_count(shape);
  check_rows(op, "keys", keys.shape(0));
  check_rows(op, "queries", count);
  check_buffers(
      op,
      [&] {
        return text_of(
            "Finding ", int64_t(count), " queries in ", keys.shape(0), " keys");
      },
      {bytes_to_lay_out(keys),
       bytes_to_lay_out(queries),
       table_bytes(keys.shape(0), count),
       kIdBytes * count},
      s);
  if (keys.size() == 0 || count == 0) {
    return mx::full(shape, -1, s);
  }
  return mx::array(
      shape,
      mx::int32,
      std::make_shared<Lookup>(s, op, std::monostate{}),
      {keys, queries});
}

// The batch is grouped as a whole, and each item takes its own stretch of the
// groups.
std::pair<Arrays, std::vector<int>> Group::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  if (axes[kKeys] < 0) {
    return with_axis(group_rows(inputs[kKeys], spec_, s), -1);
  }
  auto keys = batch_first(inputs[kKeys], axes[kKeys], s);
  int items = keys.shape(0), rows = keys.shape(1);
  check_rows(op_, "keys", double(items) * rows);
  check_rows(op_, "groups", double(items) * spec_.size);
  GroupSpec spec{items * rows, spec_.sorts};
  auto all = group_rows(with_item_column(keys, items, s), spec, s);

  auto ids = mx::reshape(all[kIds], {items, rows}, s);
  auto starts = compat::reduce_rows(mx::min, ids, s);
  ids = mx::subtract(ids, starts, s);
  auto counts = mx::add(compat::reduce_rows(mx::max, ids, s), mx::array(1), s);
  auto numbers = mx::arange(spec_.size, s);
  auto is_used = mx::less(numbers, counts, s);
  auto places = safe_where(is_used, mx::add(starts, numbers, s), starts, s);
  auto first = within_items(mx::take(all[kFirstRows], places, s), rows, s);
  first = safe_where(is_used, first, mx::array(-1), s);
  return with_axis(
      within_memory(op_, {ids, first, mx::squeeze(counts, 1, s)}, inputs), 0);
}

std::pair<Arrays, std::vector<int>> Lookup::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  auto queries = batch_first(inputs[kQueries], axes[kQueries], s);
  if (axes[kKeys] < 0) {
    return axes[kQueries] < 0
        ? with_axis({look_up_rows(inputs[kKeys], inputs[kQueries], s)}, -1)
        : with_axis({look_up_rows(inputs[kKeys], queries, s)}, 0);
  }
  auto keys = batch_first(inputs[kKeys], axes[kKeys], s);
  int items = keys.shape(0), rows = keys.shape(1);
  auto shape = queries.shape();
  shape.pop_back();
  shape[0] = items;
  check_rows(op_, "keys", double(items) * rows);
  check_rows(op_, "queries", element_count(shape));
  auto found = look_up_rows(
      with_item_column(keys, items, s), with_item_column(queries, items, s), s);
  found = within_items(mx::reshape(found, shape, s), rows, s);
  return with_axis(within_memory(op_, {found}, inputs), 0);
}

} // namespace mlx_scatter64
