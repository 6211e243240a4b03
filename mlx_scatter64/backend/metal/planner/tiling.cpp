#include "mlx_scatter64/backend/metal/planner/tiling.h"

#include <algorithm>

#include "mlx/utils.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

WalkDim walk_dim(const Dim& dim) {
  WalkDim result{
      dim.size, dim.update_stride, dim.slot_stride, dim.position_stride, {}};
  std::copy(
      dim.index_strides.begin(), dim.index_strides.end(), result.index_strides);
  return result;
}

// The lane most likely to share a thread's slot is the next along an indexed
// side. Returns its distance, or 0 if it is not in the same SIMD group.
uint32_t neighbor_distance(const Walk& walk) {
  uint32_t distance = 0;
  if (walk.inner.position_stride != 0) {
    distance = 1;
  } else if (walk.middle.position_stride != 0) {
    distance = 1u << walk.inner_bits;
  }
  return distance < kSimdWidth ? distance : 0;
}

// Shares out the bits of a thread's number between the three sides.
void shape_tile(Walk& walk, Addressing addressing, int bits) {
  switch (addressing) {
    case Addressing::Sweep:
    case Addressing::Flat32:
    case Addressing::Flat64:
      walk.middle_bits = bits;
      return;
    case Addressing::Rows:
      walk.inner_bits = kSimdBits;
      walk.middle_bits = bits - kSimdBits;
      return;
    case Addressing::Walk:
      break;
  }
  // A SIMD group's width goes to the inner side, so that lanes touch adjacent
  // memory. The middle side is served next, and the others share what is left.
  int inner_bits = bits_to_cover(walk.inner.size);
  int reserved = std::min({inner_bits, int{kSimdBits}, bits});
  int middle_bits = std::min(bits_to_cover(walk.middle.size), bits - reserved);
  walk.middle_bits = middle_bits;
  walk.inner_bits = std::min(inner_bits, bits - middle_bits);
  walk.outer_bits = bits - middle_bits - walk.inner_bits;
}

} // namespace

Tiling tile(const Pass& pass, int threads) {
  auto layout = pass.layout;
  auto addressing = pass.kernel.addressing;
  // Threads step along the middle side, and only steps along an indexed
  // dimension can meet the same slot again.
  auto& dims = layout.dims;
  bool walk_last = dims.size() <= 1 ||
      (addressing == Addressing::Walk && dims.back().is_indexed() &&
       dims.back().size >= tuning::kWalkedSize);

  Tiling tiling{};
  auto& walk = tiling.walk;
  walk.inner = walk_dim(walk_last ? Dim{} : layout.pop_dim());
  walk.middle = walk_dim(layout.pop_dim());
  walk.outer_size = layout.update_count();
  walk.outer_ndim = dims.size();
  for (auto& dim : dims) {
    tiling.outer_dims.push_back(walk_dim(dim));
  }

  walk.axis_count = layout.axes.size();
  for (size_t k = 0; k < layout.axes.size(); ++k) {
    auto& axis = layout.axes[k];
    walk.axes[k] = {
        axis.size,
        axis.row_stride,
        axis.dtype.size(),
        mx::issubdtype(axis.dtype, mx::signedinteger),
        axis.is_mask()};
  }
  walk.origin = layout.origin;
  walk.row_pitch = layout.row_pitch;
  walk.clip = layout.mode == Mode::Clip;

  shape_tile(walk, addressing, bits_to_cover(threads));
  walk.steps = std::min(
      pass.steps, tiles_to_cover(walk.middle.size, 1 << walk.middle_bits));
  walk.combining = pass.combining;
  walk.neighbor = neighbor_distance(walk);

  tiling.grid = {
      tiles_to_cover(walk.inner.size, 1 << walk.inner_bits),
      tiles_to_cover(walk.middle.size, int64_t{walk.steps} << walk.middle_bits),
      tiles_to_cover(walk.outer_size, 1 << walk.outer_bits)};
  return tiling;
}

} // namespace mlx_scatter64::metal
