// Chooses where a reduction keeps its running values. That decides how often
// threads wait for one another's atomics.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** Sets up a pass that reduces into `cells`, and returns what it chose. */
Strategy apply_strategy(Pass& pass, int64_t cells, StrategyRequest request);

/** Scratch with room for as many of `cells` as `layout` can reach. */
Table scratch_table(const Layout& layout, int64_t cells, int cell_words);

/** The same for a sum, which updates at most `most_slots` of its `slots`. */
Table totals_table(
    const Layout& layout,
    int64_t slots,
    int cell_words,
    int64_t most_slots);

} // namespace mlx_scatter64::metal
