#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

const char* Scatter::name() const {
  return "Scatter64";
}

bool Scatter::is_equivalent(const mx::Primitive& other) const {
  return spec_ == static_cast<const Scatter&>(other).spec_;
}

} // namespace mlx_scatter64
