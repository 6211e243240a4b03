// Finds the rows that may be *heavy*, with more than kMaxPlainUpdates updates.
//
// Updates are counted in *buckets*, and one with too many is a *suspect*. Each
// slot has its own bucket, if that is cheap. Otherwise rows share them by a
// hash. A light row may then pass for heavy, but no heavy row is missed.

#pragma once

#include <bit>

#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/cpu/split.h"

namespace mlx_scatter64::cpu {

class Suspects {
 public:
  /** `split` divides the updates. Their values are not used. */
  Suspects(
      const Job& job,
      Split split,
      int64_t slots,
      const std::byte* updates);

  /** If true, the suspects are exactly the heavy slots. */
  bool is_exact() const {
    return bits_ == 0;
  }

  /** In ascending order. */
  const std::vector<int64_t>& buckets() const {
    return buckets_;
  }

  /** One more than the place of the slot's bucket among those, or else 0. */
  uint32_t number_of(int64_t slot) const {
    return number_in(
        flags_.data(), is_exact() ? slot : bucket_of(slot, bits_, seed_));
  }

  /** The same for each step of a block, with 0 for one that is dropped. */
  void find_numbers(const Block& block, uint32_t* numbers) const;

 private:
  // Which of 32 buckets are suspects, and how many suspects come before those.
  // A number for each bucket would not stay in the cache.
  struct Flags {
    uint32_t bits;
    uint32_t before;
  };

  static uint32_t number_in(const Flags* flags, uint32_t bucket) {
    auto [bits, before] = flags[bucket / 32];
    bits <<= 31 - bucket % 32;
    return (before + std::popcount(bits)) & -(bits >> 31);
  }

  // In 32 bits, so that it vectorises.
  static uint32_t bucket_of(int64_t slot, int bits, uint32_t seed) {
    constexpr uint32_t kGoldenRatio = 0x9e3779b9;
    uint32_t hash =
        (uint32_t(slot ^ uint64_t(slot) >> 32) ^ seed) * kGoldenRatio;
    return (hash ^ hash >> 15) * kGoldenRatio >> (32 - bits);
  }

  void find_buckets(const Block& block, uint32_t* buckets) const;
  void count_by_hash(const Job& piece, uint16_t* counts) const;

  int bits_;
  // A last bucket, which is never a suspect, takes the steps that are dropped.
  int64_t dropped_;
  uint32_t seed_ = hash_seed();
  std::vector<int64_t> buckets_;
  std::vector<Flags> flags_;
};

} // namespace mlx_scatter64::cpu
