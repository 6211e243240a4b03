// The part of validation that asks whether a call is too large to run.

#pragma once

#include <functional>
#include <string_view>

#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

/** Whether a result might take over its buffer. Only evaluation can tell. */
bool may_be_donated(const mx::array& operand);

/** What a valid call needs besides its inputs and outputs. */
double scratch_of_call(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    mx::Stream stream);

/** What it may take to compute `a`, or to copy it into row-major order. */
double bytes_to_lay_out(const mx::array& a);

/**
 * Throws unless the stream's device can hold buffers of all these sizes at
 * once. `purpose` gives the words that the error begins with.
 */
void check_buffers(
    std::string_view op,
    const std::function<std::string()>& purpose,
    const std::vector<double>& buffers,
    mx::Stream stream);

/** Throws if the call exceeds the memory or the limits of its backend. */
void check_capacity(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection,
    mx::Stream stream);

} // namespace mlx_scatter64
