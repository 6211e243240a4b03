// Gives a value derivatives of our own. Those that MLX would derive from the
// steps that computed it may overflow, cancel or be NaN where the true ones are
// not.
//
// mx::custom_function would lose the derivatives under vmap, and would put its
// nodes on the default stream.

#pragma once

#include <functional>

#include "mlx/stream.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/**
 * Each rule takes one list: the value, the inputs, the constants, and then a
 * tangent for each input or the value's cotangent. `jvp` returns the value's
 * tangent, and `vjp` a cotangent for each input. A rule may use no other array.
 */
struct DerivativeRules {
  using Rule = std::function<Arrays(const Arrays&)>;

  Rule jvp;
  Rule vjp;
};

mx::array with_derivatives(
    const mx::array& value,
    const Arrays& inputs,
    const Arrays& constants,
    DerivativeRules rules,
    mx::Stream s);

} // namespace mlx_scatter64
