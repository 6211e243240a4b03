// Plans the primitives of mlx_scatter64/keys.h and mlx_scatter64/nonzero.h.
// Their inputs must be row-contiguous and aligned.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"
#include "mlx_scatter64/keys.h"
#include "mlx_scatter64/nonzero.h"

namespace mlx_scatter64::metal {

Plan plan_group(const mx::array& keys, const GroupSpec& spec);

Plan plan_lookup(const mx::array& keys, const mx::array& queries);

Plan plan_marks(const mx::array& x, const MarkSpec& spec);

Plan plan_lists(const mx::array& marks, const ListSpec& spec);

} // namespace mlx_scatter64::metal
