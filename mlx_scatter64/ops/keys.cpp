#include "mlx_scatter64/ops/keys.h"

#include <numeric>

#include "mlx/ops.h"
#include "mlx_scatter64/core/capacity.h"
#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/core/validation.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/transforms/batches.h"

namespace mlx_scatter64 {

void check_rows(std::string_view op, const char* role, double rows) {
  if (rows < 0 || rows > kMaxKeyRows) {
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

namespace {

void check_keys(std::string_view op, const mx::array& keys) {
  if (keys.ndim() != 2 || keys.shape(1) == 0 ||
      !mx::issubdtype(keys.dtype(), mx::integer) || keys.itemsize() < 4) {
    fail(
        op,
        "The keys are ",
        keys.dtype(),
        " of shape ",
        keys.shape(),
        ". Pass a matrix of 32-bit or 64-bit integers, with a key in each "
        "row.");
  }
  check_rows(op, "keys", keys.shape(0));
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

} // namespace

mx::array within_items(const mx::array& batch, int rows, mx::Stream s) {
  mx::Shape along_batch(batch.ndim(), 1);
  along_batch[0] = batch.shape(0);
  auto starts = mx::multiply(mx::arange(batch.shape(0), s), mx::array(rows), s);
  auto own = mx::subtract(batch, mx::reshape(starts, along_batch, s), s);
  return mx::maximum(own, mx::array(-1), s);
}

Groups
group(const mx::array& keys, int size, bool sort, mx::StreamOrDevice stream) {
  constexpr std::string_view op = "group";
  auto s = checked_stream(op, stream);
  check_keys(op, keys);
  check_rows(op, "groups", size);
  int rows = keys.shape(0);
  auto purpose = [&] { return text_of("Grouping ", rows, " keys"); };
  auto outputs = rows == 0 ? within_memory(
                                 op,
                                 {mx::zeros({0}, mx::int32, s),
                                  mx::full({size}, -1, s),
                                  mx::array(0)},
                                 {})
                           : checked_node(
                                 std::make_shared<Group>(s, size, sort),
                                 {keys},
                                 {{rows}, {size}, {}},
                                 std::vector(3, mx::int32),
                                 purpose);
  return {outputs[kIds], outputs[kFirstRows], outputs[kGroupCount]};
}

mx::array lookup(
    const mx::array& keys,
    const mx::array& queries,
    mx::StreamOrDevice stream) {
  constexpr std::string_view op = "lookup";
  auto s = checked_stream(op, stream);
  check_keys(op, keys);
  auto shape = queries.shape();
  if (queries.dtype() != keys.dtype() || shape.empty() ||
      shape.back() != keys.shape(1)) {
    fail(
        op,
        "The queries are ",
        queries.dtype(),
        " of shape ",
        shape,
        ". Give them the dtype and the last axis of the keys.");
  }
  shape.pop_back();
  double count = element_count(shape);
  check_rows(op, "queries", count);
  if (keys.size() == 0 || count == 0) {
    return within_memory(op, {mx::full(shape, -1, s)}, {})[0];
  }
  auto purpose = [&] {
    return text_of(
        "Finding ", int64_t(count), " queries in ", keys.shape(0), " keys");
  };
  return checked_node(
      std::make_shared<Lookup>(s),
      {keys, queries},
      {shape},
      {mx::int32},
      purpose)[0];
}

// The batch is grouped as a whole, and each item takes its own stretch of the
// groups.
std::pair<Arrays, std::vector<int>> Group::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  if (axes[kKeys] < 0) {
    auto [ids, first, count] = group(inputs[kKeys], size_, sorts_, s);
    return with_axis({ids, first, count}, -1);
  }
  auto keys = batch_first(inputs[kKeys], axes[kKeys], s);
  int items = keys.shape(0), rows = keys.shape(1);
  check_rows(op(), "keys", double(items) * rows);
  check_rows(op(), "groups", double(items) * size_);
  auto all = group(with_item_column(keys, items, s), items * rows, sorts_, s);

  auto ids = mx::reshape(all.ids, {items, rows}, s);
  auto starts = compat::reduce_rows(mx::min, ids, s);
  ids = mx::subtract(ids, starts, s);
  auto counts = mx::add(compat::reduce_rows(mx::max, ids, s), mx::array(1), s);
  auto numbers = mx::arange(size_, s);
  auto is_used = mx::less(numbers, counts, s);
  auto places = compat::where(is_used, mx::add(starts, numbers, s), starts, s);
  auto first = within_items(mx::take(all.first, places, s), rows, s);
  first = compat::where(is_used, first, mx::array(-1), s);
  return with_axis(
      within_memory(op(), {ids, first, mx::squeeze(counts, 1, s)}, inputs), 0);
}

std::pair<Arrays, std::vector<int>> Lookup::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  auto queries = batch_first(inputs[kQueries], axes[kQueries], s);
  if (axes[kKeys] < 0) {
    return axes[kQueries] < 0
        ? with_axis({lookup(inputs[kKeys], inputs[kQueries], s)}, -1)
        : with_axis({lookup(inputs[kKeys], queries, s)}, 0);
  }
  auto keys = batch_first(inputs[kKeys], axes[kKeys], s);
  int items = keys.shape(0), rows = keys.shape(1);
  auto shape = queries.shape();
  shape.pop_back();
  shape[0] = items;
  check_rows(op(), "keys", double(items) * rows);
  check_rows(op(), "queries", element_count(shape));
  auto found = lookup(
      with_item_column(keys, items, s), with_item_column(queries, items, s), s);
  found = within_items(mx::reshape(found, shape, s), rows, s);
  return with_axis(within_memory(op(), {found}, inputs), 0);
}

} // namespace mlx_scatter64
