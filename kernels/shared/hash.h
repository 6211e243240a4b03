// The GPU's hash of keys. The CPU also uses it for a KeyTable, which may move
// from one device to the other.

#pragma once

#include "kernels/shared/encoding.h"

// The fraction of the golden ratio, times 2^32.
enum : uint32_t { kGoldenRatio = 0x9e3779b9u };

// A hash starts as the seed, and takes in one word at a time. The high half of
// the product makes every bit depend on the seed.
inline uint32_t with_word(uint32_t hash, uint32_t word) {
  uint64_t product = uint64_t(hash ^ word) * uint64_t(kGoldenRatio);
  return (uint32_t(product) ^ uint32_t(product >> 32)) * kGoldenRatio;
}
