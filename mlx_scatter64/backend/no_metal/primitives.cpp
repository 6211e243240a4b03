// Takes the place of the Metal backend when MLX was built without Metal.

#include <stdexcept>

#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

bool metal::is_available() {
  return false;
}

size_t metal::max_buffer_bytes() {
  return 0;
}

void metal::build(const Kernel&) {
  throw std::runtime_error("[metal::build] Built without Metal.");
}

#define REJECT(Primitive, Outputs)                           \
  void Primitive::eval_gpu(const Arrays&, Outputs&) {        \
    fail<std::runtime_error>(                                \
        name(), "Built without Metal. Pass stream=mx.cpu."); \
  }

REJECT(Planned, Arrays)
REJECT(Updating, Arrays)
REJECT(Gather, Arrays)
REJECT(Exponentials, Arrays)
REJECT(Float64Bits, mx::array)
REJECT(Guard, mx::array)

} // namespace mlx_scatter64
