// What differs between the backends of mx.distributed.

#pragma once

#include <span>
#include <string_view>

#include "mlx_scatter64/distributed/collective.h"

namespace mlx_scatter64::distributed {

/** Its name in mx.distributed.init, or "" for a group that has none. */
std::string_view backend_of(const Ranks& ranks);

/** Throws if one collective of this backend cannot carry one of `arrays`. */
void check_sizes(
    std::string_view op,
    std::span<const mx::array> arrays,
    const Ranks& ranks);

} // namespace mlx_scatter64::distributed
