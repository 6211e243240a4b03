// CallKind::ArgMaximum and ArgMinimum, as one scatter. Each update becomes a
// *bid* of 64 bits: how far it is from winning, and below that its number. So
// the least bid for a slot is that of its first best update.

#pragma once

#include "mlx_scatter64/backend/cpu/updates.h"

namespace mlx_scatter64::cpu {

/** Gives each update its number as its position. */
Layout bids_layout(Layout layout);

/** For a job with that layout. */
Updates bids_of(const mx::array& updates, CallKind kind);

/** Turns each slot's least bid into its number, or -1 if it got none. */
void keep_numbers(std::span<uint64_t> bids);

} // namespace mlx_scatter64::cpu
