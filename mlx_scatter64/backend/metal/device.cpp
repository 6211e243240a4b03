// Queries of the GPU.

#include "mlx/device.h"
#include "mlx/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64::metal {

bool is_available() {
  return mx::metal::is_available();
}

size_t max_buffer_bytes() {
  static const auto bytes = std::get<size_t>(
      mx::device_info(mx::Device::gpu).at("max_buffer_length"));
  return bytes;
}

} // namespace mlx_scatter64::metal
