#include "mlx_scatter64/ops/lasting_table.h"

#include <bit>

#include "mlx/ops.h"
#include "mlx_scatter64/core/capacity.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/core/validation.h"
#include "mlx_scatter64/ops/in_place.h"
#include "mlx_scatter64/ops/keys.h"
#include "mlx_scatter64/transforms/batches.h"

namespace mlx_scatter64 {

namespace {

constexpr int kMaxTablesInBatch = 1024;

// A program can apply any function to a table's arrays, as with tree_map, so
// their dtypes and shapes have to be checked.
bool is_table(const Arrays& inputs) {
  auto &entries = inputs[kTableEntries], &keys = inputs[kTableKeys];
  auto is_word = [](const mx::array& a) {
    return mx::issubdtype(a.dtype(), mx::integer) && a.itemsize() == 4;
  };
  auto is_one_word = [&](int n) {
    return is_word(inputs[n]) && inputs[n].shape() == mx::Shape{1};
  };
  return is_word(entries) && entries.ndim() == 1 &&
      std::has_single_bit(entries.size()) && keys.ndim() == 2 &&
      keys.size() > 0 && entries.size() >= 2 * size_t(keys.shape(0)) &&
      keys.dtype() == inputs[kBatch].dtype() &&
      keys.shape(1) == inputs[kBatch].shape(-1) && is_one_word(kTableSeed) &&
      is_one_word(kTableSize) &&
      (inputs.size() == kBatch + 1 || is_one_word(inputs.size() - 1));
}

// The batch's shape without its columns, once the inputs are checked.
mx::Shape checked_shape(std::string_view op, const Arrays& inputs) {
  if (!is_table(inputs)) {
    fail(
        op,
        "The table's arrays have been changed, and its keys are now ",
        inputs[kTableKeys].dtype(),
        " of shape ",
        inputs[kTableKeys].shape(),
        ". Pass a table on as it is, and use a batch of them inside mx.vmap.");
  }
  auto shape = inputs[kBatch].shape();
  shape.pop_back();
  check_rows(op, "keys", element_count(shape));
  return shape;
}

Arrays add_node(
    std::shared_ptr<TableOp> primitive,
    Arrays inputs,
    std::vector<mx::Shape> shapes,
    const std::vector<mx::Dtype>& dtypes) {
  for (auto& input : inputs) {
    // MLX sends gradients through integers too.
    if (input.is_tracer()) {
      input = mx::stop_gradient(input, primitive->stream());
    }
  }
  return checked_node(primitive, inputs, std::move(shapes), dtypes, [&] {
    return text_of("A table for ", inputs[kTableKeys].shape(0), " keys");
  });
}

} // namespace

mx::array find_ids(std::string op, const Arrays& inputs, mx::Stream s) {
  auto shape = checked_shape(op, inputs);
  return add_node(
      std::make_shared<FindIds>(s, op), inputs, {shape}, {mx::int32})[0];
}

Arrays
assign_ids(std::string op, const Arrays& inputs, int limit, mx::Stream s) {
  auto shape = checked_shape(op, inputs);
  return add_node(
      std::make_shared<AssignIds>(s, op, limit),
      inputs,
      {shape, {int(element_count(shape))}, {1}, {1}},
      std::vector(4, mx::int32));
}

Arrays append_keys(std::string op, const Arrays& inputs, mx::Stream s) {
  checked_shape(op, inputs);
  auto &entries = inputs[kTableEntries], &keys = inputs[kTableKeys];
  auto outputs = add_node(
      std::make_shared<AppendKeys>(s, op),
      inputs,
      {entries.shape(), keys.shape()},
      {entries.dtype(), keys.dtype()});
  return {InPlaceResult::of(outputs[0]), InPlaceResult::of(outputs[1])};
}

Arrays FindIds::rebuilt(const Arrays& inputs) {
  return {find_ids(op(), inputs, stream())};
}

Arrays AssignIds::rebuilt(const Arrays& inputs) {
  return assign_ids(op(), inputs, limit_, stream());
}

Arrays AppendKeys::rebuilt(const Arrays& inputs) {
  return append_keys(op(), inputs, stream());
}

double TableOp::work(const Arrays& inputs) const {
  return inputs[kBatch].size();
}

// Each item of a vmap has a table of its own, so each is a call of its own.
std::pair<Arrays, std::vector<int>> TableOp::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  auto size = batch_size_of(inputs, axes);
  if (!size) {
    return with_axis(rebuilt(inputs), -1);
  }
  int items = *size;
  if (items > kMaxTablesInBatch) {
    fail(
        op(),
        "Cannot take a batch of ",
        items,
        " tables, past the limit of ",
        kMaxTablesInBatch,
        ", as each needs its own memory and its own call. Use one table, with "
        "the item's number as a column of its keys.");
  }
  std::vector<Arrays> results;
  // With no items, one call on zeros gives the shapes of the results. A sum
  // over the empty axis makes those zeros.
  for (int item = 0; item < std::max(items, 1); ++item) {
    auto own = inputs;
    for (size_t n = 0; n < own.size(); ++n) {
      if (axes[n] >= 0) {
        own[n] = items > 0
            ? mx::take(own[n], item, axes[n], s)
            : mx::astype(mx::sum(own[n], axes[n], false, s), own[n].dtype(), s);
      }
    }
    auto outputs = rebuilt(own);
    results.resize(outputs.size());
    for (size_t n = 0; n < outputs.size(); ++n) {
      results[n].push_back(outputs[n]);
    }
  }
  Arrays outputs;
  for (auto& each : results) {
    auto shape = each[0].shape();
    shape.insert(shape.begin(), 0);
    outputs.push_back(
        items > 0 ? mx::stack(each, s) : mx::zeros(shape, each[0].dtype(), s));
  }
  return with_axis(within_memory(op(), outputs, inputs), 0);
}

std::pair<Arrays, std::vector<int>> FindIds::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  bool shares_table = std::ranges::count(axes, -1) == kBatch;
  if (!shares_table || axes[kBatch] < 0 || inputs[kBatch].size() == 0) {
    return TableOp::vmap(inputs, axes);
  }
  auto arrays = inputs;
  arrays[kBatch] = batch_first(inputs[kBatch], axes[kBatch], stream());
  return with_axis(rebuilt(arrays), 0);
}

} // namespace mlx_scatter64
