// Decides what the GPU runs. Everything here is a pure function of shapes,
// strides and dtypes: it reads no array's data and calls no Metal.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** A call's scratch is less than this for each slot, or else each update. */
constexpr int kMaxScratchBytesPerElement = 64;

/** The output of a scatter must begin and end on a multiple of these bytes. */
size_t output_unit(mx::Dtype dtype, Reduction reduction);

/**
 * The inputs are aligned, and the selection is not empty. `donated` says that
 * the output holds the operand.
 */
Plan plan_scatter(
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    const Selection& selection,
    Reduction reduction,
    bool donated);

/** Likewise, and no stride of the operand is negative. */
Plan plan_gather(const std::vector<mx::array>& inputs, const IndexSpec& spec);

/** Copies any `input`, buffer 0, to a row-contiguous buffer 1. */
Pass plan_copy(const mx::array& input);

/** Likewise, as the bits of float64. The input is aligned. */
Pass plan_widening(const mx::array& input);

} // namespace mlx_scatter64::metal
