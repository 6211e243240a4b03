#include "mlx_scatter64/ops/repeat.h"

#include "mlx/ops.h"
#include "mlx/transforms.h"
#include "mlx_scatter64/core/capacity.h"
#include "mlx_scatter64/core/errors.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/keys.h"
#include "mlx_scatter64/ops/segments.h"
#include "mlx_scatter64/transforms/batches.h"

namespace mlx_scatter64 {

namespace {

constexpr const char* kOp = "repeat";

SegmentCall
call_on(const mx::array& integers, int rows, int size, mx::Stream s) {
  return SegmentCall{{.op = kOp, .entries = size, .targets = rows}, s}.with(
      kTargetOffsets, mx::expand_dims(integers, 0, s));
}

mx::array as_gather(const Arrays& inputs, RepeatSpec spec, mx::Stream s) {
  auto& x = inputs[kRepeated];
  auto call = call_on(inputs[kRunOffsets], x.shape(spec.axis), spec.size, s);
  return gather(
      x,
      Index(mx::squeeze(call.with_ids()[kTargetIds], 0, s), spec.axis),
      inputs[kPadding],
      {.indices_are_sorted = true, .has_fixed_shapes = true, .name = kOp},
      s);
}

} // namespace

mx::array offsets_of_counts(const mx::array& counts, mx::Stream s) {
  return mx::squeeze(
      call_on(counts, counts.size(), 0, s).summed_counts(), 0, s);
}

mx::array repeat(
    const mx::array& x,
    const mx::array& offsets,
    const mx::array& fill,
    RepeatSpec spec,
    mx::Stream s) {
  check_rows(kOp, "rows in the result", spec.size);
  if (s.device == mx::Device::gpu || x.size() == 0 || spec.size == 0) {
    return as_gather({x, offsets, fill}, spec, s);
  }
  auto shape = x.shape();
  shape[spec.axis] = spec.size;
  return checked_node(
      std::make_shared<Repeat>(s, spec),
      {x, offsets, mx::astype(guarded(fill, s), x.dtype(), s)},
      {shape},
      {x.dtype()},
      [&] { return text_of("A result of shape ", shape); })[0];
}

std::pair<Arrays, std::vector<int>> Repeat::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  if (axes[kRunOffsets] < 0 && axes[kPadding] < 0) {
    bool has_batch = axes[kRepeated] >= 0;
    auto x = inputs[kRepeated];
    auto out = repeat(
        has_batch ? batch_first(x, axes[kRepeated], s) : x,
        inputs[kRunOffsets],
        inputs[kPadding],
        {spec_.axis + has_batch, spec_.size},
        s);
    return with_axis({out}, has_batch ? 0 : -1);
  }
  auto definition = [&](const Arrays& arrays) {
    return Arrays{as_gather(arrays, spec_, s)};
  };
  auto outputs = mx::vmap(definition, axes, std::vector{0})(inputs);
  return with_axis(within_memory(op(), outputs, inputs), 0);
}

Arrays Repeat::jvp(
    const Arrays& primals,
    const Arrays& tangents,
    const std::vector<int>& argnums) {
  auto tangent_of = [&](int input) {
    auto found = std::ranges::find(argnums, input);
    return found == argnums.end() ? mx::zeros_like(primals[input], stream())
                                  : tangents[found - argnums.begin()];
  };
  return {repeat(
      tangent_of(kRepeated),
      primals[kRunOffsets],
      tangent_of(kPadding),
      spec_,
      stream())};
}

Arrays Repeat::vjp(
    const Arrays& primals,
    const Arrays& cotangents,
    const std::vector<int>& argnums,
    const Arrays&) {
  auto definition = [&](const Arrays& wanted) {
    auto inputs = primals;
    for (size_t n = 0; n < argnums.size(); ++n) {
      inputs[argnums[n]] = wanted[n];
    }
    return Arrays{as_gather(inputs, spec_, stream())};
  };
  Arrays wanted;
  for (int arg : argnums) {
    wanted.push_back(primals[arg]);
  }
  return mx::vjp(definition, wanted, cotangents).second;
}

} // namespace mlx_scatter64
