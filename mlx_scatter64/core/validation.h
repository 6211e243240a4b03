// Checks a call while the graph is built, so that evaluation cannot fail.

#pragma once

#include "mlx_scatter64/core/errors.h"
#include "mlx_scatter64/core/selection.h"

namespace mlx_scatter64 {

mx::Stream checked_stream(std::string_view op, mx::StreamOrDevice s);

/** For a call with fixed shapes inside a shapeless compile. */
[[noreturn]] void reject_shapeless(std::string_view op);

/**
 * Checks the dtypes and shapes of a call, and returns its selection. Errors
 * call the updates and a mask by these names.
 */
Selection checked_selection(
    const Arrays& inputs,
    const CallSpec& spec,
    mx::Stream stream,
    const char* updates,
    const char* mask);

/** Checks an argument that is cast and broadcast as the updates are. */
void check_argument(
    std::string_view op,
    const char* role,
    const mx::array& a,
    const Selection& selection,
    const mx::array& operand,
    mx::Stream stream);

} // namespace mlx_scatter64
