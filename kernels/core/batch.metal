// A batch is a few elements that one thread loads together. It then waits for
// memory once for all of them, and tests their run-time dtype once.

#pragma once

#include "kernels/core/elements.metal"

template <typename T, uint N>
struct Batch {
  T items[N];
};

/** The offsets of a batch's elements. `IsContiguous` means a stride of 1. */
template <typename Offset, uint N, bool IsContiguous = false>
struct Offsets {
  enum : uint { kCount = N, kIsContiguous = IsContiguous && N == kBatchSize };

  Offset first;
  Offset stride;
};

template <typename Offset>
inline Offsets<Offset, 1> one_offset(Offset at) {
  Offsets<Offset, 1> offsets = {at, 0};
  return offsets;
}

// A packed vector needs only the alignment of one word.
template <typename T, typename Stored>
inline Batch<T, kBatchSize> load_adjacent(const device Stored* from) {
  const device packed_uint4* quads =
      reinterpret_cast<const device packed_uint4*>(from);
  uint4 a = quads[0];
  if constexpr (sizeof(Stored) == 4) {
    Batch<T, kBatchSize> batch = {{a.x, a.y, a.z, a.w}};
    return batch;
  } else {
    uint4 b = quads[1];
    Batch<T, kBatchSize> batch = {
        {as_type<ulong>(uint2(a.x, a.y)),
         as_type<ulong>(uint2(a.z, a.w)),
         as_type<ulong>(uint2(b.x, b.y)),
         as_type<ulong>(uint2(b.z, b.w))}};
    return batch;
  }
}

/** Loads elements of the unsigned type `Stored`, and extends them to T. */
template <typename T, typename Stored, typename At>
inline Batch<T, At::kCount> load_batch(const device uchar* data, At at) {
  const device Stored* from = reinterpret_cast<const device Stored*>(data);
  if constexpr (At::kIsContiguous && sizeof(Stored) >= 4) {
    return load_adjacent<T>(from + at.first);
  } else {
    Batch<T, At::kCount> batch;
    SCATTER64_UNROLL
    for (int i = 0; i < int(At::kCount); i++) {
      batch.items[i] = from[at.first + i * at.stride];
    }
    return batch;
  }
}
