// Plans `nonzero`.

#include "mlx_scatter64/ops/nonzero.h"
#include "mlx_scatter64/backend/metal/planner/algorithms/bitmap.h"
#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64 {

using namespace metal;
using enum KernelId;

Plan MarkNonzero::plan(const Arrays& inputs) const {
  auto& x = inputs[0];
  constexpr KernelId kBySize[] = {
      MarkNonzero8, MarkNonzero16, MarkNonzero32, MarkNonzero64};
  BitmapTiles tiles(spec_.length);
  int64_t items = x.size() / spec_.length;
  auto bitmaps = written(output_buffer(kBitmap));
  Plan plan;
  plan.for_simd_groups(
      kBySize[bits_to_cover(x.itemsize())],
      items * tiles.count,
      {bitmaps, input_buffer(0), spec_.value_bits, params_of(tiles)});
  plan.for_simd_groups(
      SumTileCounts,
      items,
      {bitmaps, written(output_buffer(kMarkCount)), params_of(tiles)});
  return plan;
}

Plan ListMarked::plan(const Arrays& inputs) const {
  auto& bitmap = inputs[0];
  BitmapTiles tiles(element_count(spec_.shape));
  int64_t items = bitmap.size() / bitmap.shape(-1);
  uint32_t stride = tiles.length;
  Plan plan;
  for (int axis = 0; uint32_t extent : spec_.shape) {
    auto list = list_of(tiles, spec_.size, spec_.fills[axis]);
    plan.for_simd_groups(
        spec_.shape.size() == 1 ? ListPositions : ListCoordinates,
        items * list.simd_groups,
        {written(output_buffer(axis++)),
         input_buffer(0),
         params_of(tiles),
         list,
         stride /= extent,
         extent});
  }
  return plan;
}

} // namespace mlx_scatter64
