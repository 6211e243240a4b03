// Shows benchmarks and tests how a call will run, and lets them change that.
// Each function takes a result that is not yet evaluated.

#pragma once

#include <optional>

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64 {

constexpr std::pair<Strategy, const char*> kStrategyNames[] = {
    {Strategy::Privatized, "PRIVATIZED"},
    {Strategy::Plain, "PLAIN"},
    {Strategy::Combined, "COMBINED"},
    {Strategy::Cached, "CACHED"},
    {Strategy::Sampled, "SAMPLED"},
    {Strategy::Rows, "ROWS"},
    {Strategy::Walk, "WALK"},
    {Strategy::Serial, "SERIAL"},
    {Strategy::Sliced, "SLICED"},
    {Strategy::Partitioned, "PARTITIONED"}};

/** The passes that a GPU would run, if it had to copy the operand. */
metal::Plan metal_plan(const mx::array& result);

// The rest evaluate the scatter's inputs: their strides decide what can run,
// and on the CPU so do the indices.

/**
 * What `result` will use on its own stream. It has none if it is empty, is made
 * of MLX's elementwise ops, or runs on the GPU without atomics.
 */
std::optional<Strategy> strategy_of(const mx::array& result);

/** Those that with_strategy() accepts for `result`. */
std::vector<Strategy> possible_strategies(const mx::array& result);

/** The same scatter under `strategy`. Throws if that cannot run it. */
mx::array with_strategy(const mx::array& result, Strategy strategy);

} // namespace mlx_scatter64
