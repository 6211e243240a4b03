// Takes the place of the Metal backend when MLX was built without Metal.

#include <stdexcept>

#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/guard.h"
#include "mlx_scatter64/keys.h"
#include "mlx_scatter64/nonzero.h"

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

namespace {

using Arrays = std::vector<mx::array>;

[[noreturn]] void reject(const mx::Primitive& primitive) {
  throw std::runtime_error(
      std::string("[") + primitive.name() +
      "::eval_gpu] Built without Metal. Pass stream=mx.cpu.");
}

} // namespace

void Scatter::eval_gpu(const Arrays&, Arrays&) {
  reject(*this);
}

void Gather::eval_gpu(const Arrays&, Arrays&) {
  reject(*this);
}

void Float64Bits::eval_gpu(const Arrays&, mx::array&) {
  reject(*this);
}

void Guard::eval_gpu(const Arrays&, mx::array&) {
  reject(*this);
}

void Group::eval_gpu(const Arrays&, Arrays&) {
  reject(*this);
}

void Lookup::eval_gpu(const Arrays&, Arrays&) {
  reject(*this);
}

void MarkNonzero::eval_gpu(const Arrays&, Arrays&) {
  reject(*this);
}

void ListMarked::eval_gpu(const Arrays&, Arrays&) {
  reject(*this);
}

} // namespace mlx_scatter64
