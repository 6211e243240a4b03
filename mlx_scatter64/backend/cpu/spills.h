// A float32 sum that works in place and yet does not stall.
//
// Before an update is added to a slot that is much larger than it, the slot's
// value is spilled: moved into a float64 total. The slot then starts again.
//
// Invariant: an update is only ever added to a value at most kMaxPlainUpdates
// times its size. So each rounding error is a tiny share of its own update, and
// together they are the same share of the sum of the magnitudes.

#pragma once

#include "mlx_scatter64/backend/cpu/updates.h"

namespace mlx_scatter64::cpu {

/** T is float or std::complex<float>. No other thread may use these slots. */
template <typename T>
void sum_with_spills(
    const Job& job,
    SlotRange range,
    const Updates& updates,
    T* out);

} // namespace mlx_scatter64::cpu
