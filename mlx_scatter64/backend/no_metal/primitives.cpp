// Takes the place of the Metal backend when MLX was built without Metal.

#include <stdexcept>

#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/primitives.h"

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

void Scatter::eval_gpu(const std::vector<mx::array>&, std::vector<mx::array>&) {
  throw std::runtime_error(
      "[Scatter64::eval_gpu] Built without Metal. Pass stream=mx.cpu.");
}

void Gather::eval_gpu(const std::vector<mx::array>&, std::vector<mx::array>&) {
  throw std::runtime_error(
      "[Gather64::eval_gpu] Built without Metal. Pass stream=mx.cpu.");
}

void Float64Bits::eval_gpu(const std::vector<mx::array>&, mx::array&) {
  throw std::runtime_error(
      "[WidenToFloat64::eval_gpu] Built without Metal. Pass stream=mx.cpu.");
}

} // namespace mlx_scatter64
