// The arguments of the kernels that make and read bitmaps.

#pragma once

#include "kernels/algorithms/params.h"
#include "mlx_scatter64/backend/common/bitmap.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

inline BitmapParams params_of(const BitmapTiles& tiles) {
  return {
      uint32_t(tiles.length),
      uint32_t(tiles.size),
      uint32_t(tiles.count),
      uint32_t(tiles.bit_words()),
      uint32_t(tiles.words())};
}

// A long list of few elements needs more SIMD groups than tiles, to pad it.
inline ListParams
list_of(const BitmapTiles& tiles, uint32_t size, uint32_t padding) {
  return {
      size,
      padding,
      std::max<uint32_t>(tiles.count, size / tuning::kPaddedPlaces)};
}

} // namespace mlx_scatter64::metal
