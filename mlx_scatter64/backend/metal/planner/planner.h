// Decides what the GPU runs. Everything in this folder is a pure function of
// shapes, strides and dtypes. It reads no array's data and calls no Metal, so
// it is built and tested on every platform.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** The result of a scatter must begin and end on a multiple of these bytes. */
size_t output_unit(mx::Dtype dtype, Reduction reduction);

/** Whether the result has taken over the operand's buffer. */
enum class OperandIs { Donated, ToBeCopied };

/** The inputs must be aligned, and the selection must not be empty. */
Plan plan_scatter(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection,
    OperandIs operand,
    StrategyRequest request = {});

/** As for plan_scatter(), and the operand may have no negative stride. */
Plan plan_gather(const std::vector<mx::array>& inputs, const CallSpec& spec);

} // namespace mlx_scatter64::metal
