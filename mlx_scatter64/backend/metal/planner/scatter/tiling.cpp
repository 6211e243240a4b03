// Cuts a layout into threadgroups.

#include <algorithm>

#include "mlx/utils.h"
#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

namespace {

DimParams dim_params(const Dim& dim) {
  DimParams result{
      dim.size, dim.update_stride, dim.slot_stride, dim.position_stride, {}};
  std::copy(
      dim.index_strides.begin(), dim.index_strides.end(), result.index_strides);
  return result;
}

// The lane most likely to share a thread's slot is the next along an indexed
// side. Returns its distance, or 0 if it is not in the same SIMD group.
uint32_t neighbor_distance(const LayoutParams& params) {
  uint32_t distance = 0;
  if (params.inner.position_stride != 0) {
    distance = 1;
  } else if (params.middle.position_stride != 0) {
    distance = 1u << params.inner_bits;
  }
  return distance < kSimdWidth ? distance : 0;
}

// Shares out the bits of a thread's number between the three sides.
void shape_tile(LayoutParams& params, Addressing addressing, int bits) {
  switch (addressing) {
    case Addressing::Items:
    case Addressing::Flat32:
    case Addressing::Flat64:
      params.middle_bits = bits;
      return;
    case Addressing::Rows:
      params.inner_bits = kSimdBits;
      params.middle_bits = bits - kSimdBits;
      return;
    case Addressing::Walk:
      break;
  }
  // A SIMD group's width goes to the inner side, so that lanes touch adjacent
  // memory. The middle side is served next, and the others share what is left.
  int inner_bits = bits_to_cover(params.inner.size);
  int reserved = std::min({inner_bits, int{kSimdBits}, bits});
  int middle_bits =
      std::min(bits_to_cover(params.middle.size), bits - reserved);
  params.middle_bits = middle_bits;
  params.inner_bits = std::min(inner_bits, bits - middle_bits);
  params.outer_bits = bits - middle_bits - params.inner_bits;
}

// The flat path gives a row just as many threads as it has slots.
void flatten_tile(LayoutParams& params) {
  auto& axis = params.axes[0];
  auto width = params.neighbor = params.inner.size;
  params.rows_per_step /= width;
  params.per_column = tiles_to_cover(1 << kPerColumnBits, width);
  params.index_pitch = axis.row_stride * params.row_pitch;
  params.wrap = axis.index_is_signed ? axis.size : 0;
  params.indices_are_slots = width == 1 && params.index_pitch == 1 &&
      params.origin == 0 && params.middle.position_stride == 1;
}

} // namespace

Launch tile(const Pass& pass) {
  auto [layout, indices, combining] = *pass.sites;
  auto addressing = pass.kernel.addressing;
  // Threads step along the middle side, and only steps along an indexed
  // dimension can meet the same slot again.
  auto& dims = layout.dims;
  bool steps_along_last = dims.size() <= 1 ||
      (addressing == Addressing::Walk && dims.back().is_indexed() &&
       dims.back().size >= tuning::kWalkedSize);

  LayoutParams params{};
  params.inner = dim_params(steps_along_last ? Dim{} : layout.pop_dim());
  params.middle = dim_params(layout.pop_dim());
  params.outer_size = layout.update_count();
  params.outer_ndim = dims.size();
  std::vector<DimParams> outer_dims(std::max<size_t>(dims.size(), 1));
  std::ranges::transform(dims, outer_dims.begin(), dim_params);
  bool clips = layout.mode == Mode::Clip;
  params.axis_count = layout.axes.size();
  for (size_t k = 0; k < layout.axes.size(); ++k) {
    auto& axis = layout.axes[k];
    params.axes[k] = {
        axis.size,
        axis.row_stride,
        clips ? 0 : -1,
        clips ? axis.size - 1 : -1,
        axis.dtype.size(),
        mx::issubdtype(axis.dtype, mx::signedinteger),
        axis.is_mask()};
  }
  params.origin = layout.origin;
  params.row_pitch = layout.row_pitch;

  shape_tile(params, addressing, bits_to_cover(pass.threads));
  int64_t tile_width = 1 << params.inner_bits;
  params.rows_per_step = 1 << params.middle_bits;
  params.neighbor = neighbor_distance(params);
  if (addressing == Addressing::Flat32 || addressing == Addressing::Flat64) {
    tile_width = params.inner.size;
    flatten_tile(params);
  }
  params.steps = std::min(
      pass.steps, tiles_to_cover(params.middle.size, params.rows_per_step));
  params.threads = pass.threads;
  params.cache_bits = bits_to_cover(
      std::min<int>(pass.threads * kEntriesPerThread, kCacheKeys));
  params.combining = combining;

  Launch launch{.arguments = {params, outer_dims}};
  launch.grid = {
      tiles_to_cover(params.inner.size, tile_width),
      tiles_to_cover(params.middle.size, params.steps * params.rows_per_step),
      tiles_to_cover(params.outer_size, 1 << params.outer_bits)};
  // Metal needs every argument bound, so any bytes stand in for an unused
  // array.
  launch.arguments.insert(
      launch.arguments.end(), indices.begin(), indices.end());
  launch.arguments.resize(2 + kMaxIndices, uint64_t{0});
  return launch;
}

} // namespace mlx_scatter64::metal
