// Every hash table hashes with one seed, which is new in each process. So no
// one can prepare keys or indices that collide. No result depends on it.

#pragma once

#include <atomic>
#include <cstdint>
#include <random>

namespace mlx_scatter64 {

inline std::atomic<uint64_t>& hash_seed() {
  static std::atomic<uint64_t> seed =
      uint64_t{std::random_device{}()} << 32 | std::random_device{}();
  return seed;
}

} // namespace mlx_scatter64
