#include "mlx_scatter64/ops/sort.h"

#include "mlx/ops.h"
#include "mlx_scatter64/core/capacity.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/core/validation.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/keys.h"
#include "mlx_scatter64/transforms/batches.h"

namespace mlx_scatter64 {

namespace {

Arrays sort_rows(
    std::string_view op,
    const Arrays& matrices,
    const SortSpec& spec,
    mx::Stream s) {
  int rows = matrices[0].shape(0), outputs = spec.gives_places ? 2 : 1;
  check_rows(op, "keys", rows);
  if (rows == 0) {
    return Arrays(outputs, mx::zeros({0}, mx::int32, s));
  }
  return checked_node(
      std::make_shared<SortRows>(s, op, spec),
      matrices,
      std::vector(outputs, mx::Shape{rows}),
      std::vector(outputs, mx::int32),
      [&] { return text_of("Sorting ", rows, " keys"); });
}

// Returns how many columns they have in all.
size_t check_columns(std::string_view op, const Arrays& keys) {
  if (keys.empty()) {
    fail(op, "There are no keys. Pass at least one array.");
  }
  size_t columns = 0;
  for (auto& a : keys) {
    if (a.dtype() == mx::complex64) {
      fail<DtypeError>(
          op, "The keys are complex64. Pass their two parts as columns.");
    }
    bool is_matrix = a.ndim() == 2 && a.shape(1) > 0;
    if (!(a.ndim() == 1 || is_matrix) || a.shape(0) != keys[0].shape(0)) {
      fail(
          op,
          "Cannot use keys of shape ",
          a.shape(),
          ". Pass vectors or matrices, with equally many rows.");
    }
    columns += is_matrix ? a.shape(1) : 1;
  }
  return columns;
}

} // namespace

Arrays sort_keys(std::string_view op, const mx::array& keys, mx::Stream s) {
  return sort_rows(op, {keys}, {{sort_rule_of(keys.dtype())}, true}, s);
}

mx::array argsort(
    const Arrays& keys,
    std::vector<bool> descending,
    mx::StreamOrDevice stream) {
  constexpr std::string_view op = "argsort";
  auto s = checked_stream(op, stream);
  auto columns = check_columns(op, keys);
  if (descending.size() == 1) {
    descending.resize(columns, descending[0]);
  } else if (descending.size() != columns) {
    fail(
        op,
        "descending has length ",
        descending.size(),
        ", and the keys have ",
        columns,
        " columns. Pass one bool, or one for each column.");
  }
  Arrays matrices;
  SortSpec spec;
  auto directions = descending.begin();
  for (auto& a : keys) {
    auto bits = lacks_float64(a, s) ? float64_bits(op, a, s) : a;
    bits = mx::stop_gradient(
        a.ndim() == 1 ? mx::expand_dims(bits, 1, s) : bits, s);
    // An input has one direction, so a matrix is cut wherever that changes.
    int width = bits.shape(1);
    mx::Shape cuts;
    spec.rules.push_back(sort_rule_of(a.dtype(), directions[0]));
    for (int column = 1; column < width; ++column) {
      if (directions[column] != directions[column - 1]) {
        cuts.push_back(column);
        spec.rules.push_back(sort_rule_of(a.dtype(), directions[column]));
      }
    }
    auto parts = cuts.empty() ? Arrays{bits} : mx::split(bits, cuts, 1, s);
    matrices.insert(matrices.end(), parts.begin(), parts.end());
    directions += width;
  }
  return sort_rows(op, matrices, spec, s)[kOrder];
}

// The batch is sorted as a whole, with the number of each key's item as a new
// first column.
std::pair<Arrays, std::vector<int>> SortRows::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  auto items = batch_size_of(inputs, axes);
  if (!items) {
    return with_axis(sort_rows(op(), inputs, spec_, s), -1);
  }
  int rows = batch_first(inputs[0], axes[0], s).shape(1);
  check_rows(op(), "keys", double(*items) * rows);
  // The GPU takes a round for each byte.
  auto dtype = *items <= 1 << 8 ? mx::uint8
      : *items <= 1 << 16       ? mx::uint16
                                : mx::uint32;
  auto numbers = mx::astype(mx::arange(*items, s), dtype, s);
  Arrays matrices{mx::expand_dims(mx::repeat(numbers, rows, s), 1, s)};
  for (size_t n = 0; n < inputs.size(); ++n) {
    auto batch = whole_batch(guarded(inputs[n], s), axes[n], *items, s);
    matrices.push_back(mx::flatten(batch, 0, 1, s));
  }
  auto spec = spec_;
  spec.rules.insert(spec.rules.begin(), sort_rule_of(dtype));
  auto outputs = sort_rows(op(), matrices, spec, s);
  for (auto& out : outputs) {
    out = within_items(mx::reshape(out, {*items, rows}, s), rows, s);
  }
  return with_axis(within_memory(op(), outputs, inputs), 0);
}

} // namespace mlx_scatter64
