#include "mlx_scatter64/ops/nonzero.h"

#include "mlx/ops.h"
#include "mlx_scatter64/backend/common/bitmap.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/core/capacity.h"
#include "mlx_scatter64/core/errors.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/transforms/batches.h"

namespace mlx_scatter64 {

namespace {

// A GPU gives each item of a batch at least a SIMD group, however short it is.
void check_length(std::string_view op, const mx::Shape& batch, double length) {
  double least = batch.empty() ? 0 : BitmapTiles::kChunk;
  double elements = element_count(batch) * std::max(length, least);
  if (elements > INT32_MAX) {
    fail(
        op,
        "Cannot take ",
        int64_t(elements),
        " elements, past the limit of ",
        INT32_MAX,
        " in one call or batch. Split the call.");
  }
}

// The bits are tested, since a GPU may take a subnormal float for zero.
uint64_t value_bits_of(mx::Dtype dtype) {
  auto encoding = encoding_of(dtype);
  auto signs = bits_of_least(encoding, dtype.size()) ^
      bits_of_greatest(encoding, dtype.size());
  return is_float(encoding) ? ~signs : ~uint64_t{0};
}

Arrays
mark(std::string_view op, const mx::array& x, MarkSpec spec, mx::Stream s) {
  mx::Shape batch(x.shape().begin(), x.shape().end() - spec.ndim);
  check_length(op, batch, spec.length);
  auto shape = batch;
  shape.push_back(spec.length > 0 ? BitmapTiles(spec.length).words() : 0);
  if (x.size() == 0) {
    return {mx::zeros(shape, mx::uint32, s), mx::zeros(batch, mx::int32, s)};
  }
  return checked_node(
      std::make_shared<MarkNonzero>(s, op, spec),
      {x},
      {shape, batch},
      {mx::uint32, mx::int32},
      [&] { return text_of("Searching an array of shape ", x.shape()); });
}

} // namespace

Arrays mark_nonzero(std::string_view op, const mx::array& x, mx::Stream s) {
  check_length(op, {}, element_count(x.shape()));
  MarkSpec spec{int(x.ndim()), int64_t(x.size()), value_bits_of(x.dtype())};
  auto values = lacks_float64(x, s) ? float64_bits(op, x, s) : x;
  return mark(op, mx::stop_gradient(values, s), spec, s);
}

Arrays list_marked(
    std::string_view op,
    const mx::array& bitmap,
    ListSpec spec,
    mx::Stream s) {
  auto shape = bitmap.shape();
  shape.pop_back();
  check_length(op, shape, spec.size);
  shape.push_back(spec.size);
  auto axes = spec.shape.size();
  if (bitmap.size() == 0 || spec.size == 0) {
    Arrays padding;
    for (auto fill : spec.fills) {
      padding.push_back(mx::full(shape, fill, s));
    }
    return within_memory(op, padding, {});
  }
  return checked_node(
      std::make_shared<ListMarked>(s, op, spec),
      {bitmap},
      std::vector(axes, shape),
      std::vector(axes, mx::int32),
      [&] {
        return text_of(
            "Listing ", spec.size, " elements of shape ", spec.shape);
      });
}

std::pair<Arrays, std::vector<int>> MarkNonzero::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  auto x = axes[0] < 0 ? inputs[0] : batch_first(inputs[0], axes[0], s);
  return with_axis(mark(op(), x, spec_, s), std::min(axes[0], 0));
}

// A bitmap always has its batch first.
std::pair<Arrays, std::vector<int>> ListMarked::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  return with_axis(list_marked(op(), inputs[0], spec_, stream()), axes[0]);
}

} // namespace mlx_scatter64
