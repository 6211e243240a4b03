// Checks a call while the graph is built, so that evaluation cannot fail.

#pragma once

#include "mlx_scatter64/errors.h"
#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

mx::Stream checked_stream(std::string_view op, mx::StreamOrDevice s);

/** For a call with fixed shapes inside a shapeless compile. */
[[noreturn]] void reject_shapeless(std::string_view op);

/** Checks the dtypes, shapes and sizes of a call, and returns its selection. */
Selection checked_selection(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    mx::Stream stream);

} // namespace mlx_scatter64
