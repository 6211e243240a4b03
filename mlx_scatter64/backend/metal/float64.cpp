// Evaluates the cast to float64 on the GPU.

#include "mlx_scatter64/float64.h"

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/metal/encoder.h"
#include "mlx_scatter64/backend/metal/planner/copy.h"

namespace mlx_scatter64 {

void Float64Bits::eval_gpu(
    const std::vector<mx::array>& inputs,
    mx::array& out) {
  out.set_data(allocate(out.nbytes()));
  if (out.size() > 0) {
    auto arrays = metal::aligned(inputs, kOperand, stream());
    metal::Plan plan{.passes = {metal::widening_pass(arrays[kOperand])}};
    metal::encode(plan, std::move(arrays), {out}, stream());
  }
}

} // namespace mlx_scatter64
