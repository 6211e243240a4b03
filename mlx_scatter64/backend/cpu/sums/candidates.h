// Finds the rows that may be *heavy*, with more than kMaxPlainUpdates updates.
//
// Updates are counted in *buckets*, and one with too many is a *candidate*.
// Each slot has its own bucket, if that is cheap. Otherwise rows share them by
// a hash. A light row may then pass for heavy, but no heavy row is missed.

#pragma once

#include <bit>

#include "kernels/shared/hash.h"
#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/cpu/indexing/split.h"

namespace mlx_scatter64::cpu {

class Candidates {
  // Which of 32 buckets are candidates, and how many candidates come before
  // those. A number for each bucket would not stay in the cache.
  struct Flags {
    uint32_t bits;
    uint32_t before;
  };

 public:
  /**
   * `split` divides the updates. Their values are not used. One of its threads
   * first runs `meanwhile`, if there is one.
   */
  Candidates(
      const LoopNest& nest,
      Split split,
      int64_t slots,
      const std::byte* updates,
      const std::function<void()>& meanwhile);

  /** In ascending order. */
  const std::vector<int64_t>& buckets() const {
    return buckets_;
  }

  /** The bucket of each step of a block. */
  void find_buckets(const Block& block, uint32_t* buckets) const;

  /** Maps a bucket to one more than its place among the candidates, or to 0. */
  auto numbers() const {
    return [flags = flags_.data()](uint32_t bucket) -> uint32_t {
      auto [bits, before] = flags[bucket / 32];
      bits <<= 31 - bucket % 32;
      return (before + std::popcount(bits)) & -(bits >> 31);
    };
  }

  bool contains(int64_t slot) const {
    return numbers()(is_exact() ? slot : bucket_of(slot, bits_, seed_)) != 0;
  }

 private:
  // If true, the candidates are exactly the heavy slots.
  bool is_exact() const {
    return bits_ == 0;
  }

  // In 32 bits, so that it vectorises.
  static uint32_t bucket_of(int64_t slot, int bits, uint32_t seed) {
    uint32_t hash =
        (uint32_t(slot ^ uint64_t(slot) >> 32) ^ seed) * kGoldenRatio;
    return (hash ^ hash >> 15) * kGoldenRatio >> (32 - bits);
  }

  void count_by_hash(const LoopNest& piece, uint16_t* counts) const;

  int bits_;
  // A last bucket, which is never a candidate, takes the steps that are
  // dropped.
  int64_t dropped_;
  uint32_t seed_ = hash_seed();
  std::vector<int64_t> buckets_;
  std::vector<Flags> flags_;
};

} // namespace mlx_scatter64::cpu
