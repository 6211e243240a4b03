// Hashes and compares keys, which are strings of 32-bit words.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/shared/hash.h"
#include "mlx_scatter64/backend/cpu/runtime/hash.h"

namespace mlx_scatter64::cpu {

// A hash takes in a key's pieces, starting from its seed. Once finished, its
// top bits pick an entry, and its low word has the tag.

/** The faster hash, for a table that lasts for one call. */
struct WideHash {
  uint64_t seed = hash_seed();

  static uint64_t with(uint64_t hash, uint64_t piece) {
    return mixed_in(hash, piece);
  }

  uint64_t finished(uint64_t hash) const {
    return hash;
  }
};

/** It gives the entries and tags that the GPU does, for 2^bits entries. */
struct WordHash {
  uint32_t seed;
  int bits;

  static uint32_t with(uint32_t hash, uint32_t piece) {
    return with_word(hash, piece);
  }

  static uint32_t with(uint32_t hash, uint64_t piece) {
    return with_word(with_word(hash, piece), piece >> 32);
  }

  uint64_t finished(uint32_t hash) const {
    return uint64_t{hash} << 32 | ~(hash << bits);
  }
};

/** Adjacent keys of kBytes each. If that is 0, `bytes` gives their size. */
template <int kBytes, typename Hash>
struct KeyList {
  const std::byte* data;
  int64_t bytes;
  Hash hasher;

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
    return {at(row), bytes, hasher};
  }

  /** Copies a key to a place in another list. */
  void copy(int64_t row, std::byte* list, int64_t place) const {
    std::memcpy(list + place * size(), at(row), size());
  }

  uint64_t hash(int64_t row) const {
    auto hash = hasher.seed;
    for_each_piece([&](auto piece, int64_t offset) {
      hash = Hash::with(hash, load(piece, at(row) + offset));
    });
    return hasher.finished(hash);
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
template <typename Hash, typename Run>
void with_key_list(const std::byte* data, int64_t bytes, Hash hash, Run run) {
  switch (bytes) {
    case 4:
      return run(KeyList<4, Hash>{data, bytes, hash});
    case 8:
      return run(KeyList<8, Hash>{data, bytes, hash});
    case 16:
      return run(KeyList<16, Hash>{data, bytes, hash});
    default:
      return run(KeyList<0, Hash>{data, bytes, hash});
  }
}

} // namespace mlx_scatter64::cpu
