// The hash of keys and of slots. It starts as the seed, and takes in one piece
// of 64 bits at a time. Its top bits are the best.

#pragma once

#include "mlx_scatter64/backend/common/hash_seed.h"

namespace mlx_scatter64::cpu {

// Without the second multiplication, or the high half of the first, values at
// some regular strides would crowd together.
inline uint64_t mixed_in(uint64_t hash, uint64_t piece) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  auto wide = __uint128_t{hash ^ piece} * kGoldenRatio;
  return (uint64_t(wide) ^ uint64_t(wide >> 64)) * kGoldenRatio;
}

struct SlotHash {
  int bits;
  uint64_t seed = hash_seed();

  size_t operator()(int64_t slot) const {
    return mixed_in(seed, slot) >> (64 - bits);
  }
};

} // namespace mlx_scatter64::cpu
