// For benchmarks and tests. Each takes a result that is not yet evaluated, and
// reads only shapes, strides and dtypes.

#pragma once

#include <string>

#include "mlx_scatter64/spec.h"

namespace mlx_scatter64 {

/** The passes that a GPU would run, if it had to copy the operand. */
std::string metal_plan(const mx::array& result);

/** What a scatter that has updates will use on its own stream. */
Strategy strategy_of(const mx::array& result);

/** The same scatter, with `strategy` forced if it is possible. */
mx::array with_strategy(const mx::array& result, Strategy strategy);

} // namespace mlx_scatter64
