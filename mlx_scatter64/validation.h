// Every refusal of a call. Messages begin with `op`, the name that the user
// called. An int that is out of range throws std::out_of_range.

#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

#include "mlx/utils.h"
#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

struct DtypeError : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

mx::Stream checked_stream(std::string_view op, mx::StreamOrDevice s);

/** For a call that is bound to its shapes, in a shapeless compile. */
[[noreturn]] void refuse_shapeless(std::string_view op);

/** Checks a scatter, or a gather if there is no reduction. */
Selection checked_selection(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    std::optional<Reduction> reduction,
    mx::Stream stream);

} // namespace mlx_scatter64
