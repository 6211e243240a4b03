// Hashes and compares keys, which are strings of 32-bit words.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "mlx_scatter64/backend/cpu/runtime/hash.h"

namespace mlx_scatter64::cpu {

/** Adjacent keys of kBytes each. If that is 0, `bytes` gives their size. */
template <int kBytes>
struct KeyList {
  const std::byte* data;
  int64_t bytes;
  uint64_t seed = hash_seed();

  int64_t size() const {
    return kBytes > 0 ? kBytes : bytes;
  }

  const std::byte* at(int64_t row) const {
    return data + row * size();
  }

  /** The row need not exist. */
  void prefetch(int64_t row) const {
    auto address = reinterpret_cast<uintptr_t>(data) + row * size();
    __builtin_prefetch(reinterpret_cast<const void*>(address));
  }

  KeyList from(int64_t row) const {
    return {at(row), bytes, seed};
  }

  uint64_t hash(int64_t row) const {
    uint64_t hash = seed;
    for_each_piece([&](auto piece, int64_t offset) {
      hash = mixed_in(hash, load(piece, at(row) + offset));
    });
    return hash;
  }

  bool has_key(int64_t row, const std::byte* key) const {
    uint64_t differences = 0;
    for_each_piece([&](auto piece, int64_t offset) {
      differences |= load(piece, at(row) + offset) ^ load(piece, key + offset);
    });
    return differences == 0;
  }

 private:
  // Keys may be unaligned.
  template <typename Piece>
  static Piece load(Piece piece, const std::byte* from) {
    std::memcpy(&piece, from, sizeof(piece));
    return piece;
  }

  // A key is pieces of 8 bytes, and perhaps a last one of 4.
  template <typename Visit>
  void for_each_piece(Visit visit) const {
    for (int64_t offset = 0; offset + 8 <= size(); offset += 8) {
      visit(uint64_t{}, offset);
    }
    if (size() % 8 != 0) {
      visit(uint32_t{}, size() - 4);
    }
  }
};

/** Calls `run` with the KeyList that suits keys of that size. */
template <typename Run>
void with_key_list(const std::byte* data, int64_t bytes, Run run) {
  switch (bytes) {
    case 4:
      return run(KeyList<4>{data, bytes});
    case 8:
      return run(KeyList<8>{data, bytes});
    case 16:
      return run(KeyList<16>{data, bytes});
    default:
      return run(KeyList<0>{data, bytes});
  }
}

} // namespace mlx_scatter64::cpu
