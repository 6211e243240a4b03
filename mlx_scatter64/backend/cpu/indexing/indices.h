// Reads index arrays, and finds the slots that they name.

#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64::cpu {

// Not -1, which is a slot of an operand that runs backwards. It stays negative
// when an offset is added to it.
constexpr int64_t kDropped = INT64_MIN;

/** Null for an array that has no buffer yet, so that a task can be measured. */
inline const std::byte* data_of(const mx::array& a) {
  return a.data_shared_ptr() ? a.data<std::byte>() : nullptr;
}

inline std::byte* bytes_of(void* data) {
  return static_cast<std::byte*>(data);
}

/** Strided elements. They may be unaligned, so they are read as bytes. */
template <typename T>
struct Strided {
  const std::byte* data;
  int64_t stride;

  Strided(const std::byte* base, int64_t offset, int64_t stride)
      : data(base + offset * int64_t{sizeof(T)}), stride(stride) {}

  Strided from(int64_t i) const {
    return {data, i * stride, stride};
  }

  T operator[](int64_t i) const {
    T value;
    std::memcpy(&value, from(i).data, sizeof(T));
    return value;
  }
};

template <typename T>
Strided<T> adjacent(const T* elements) {
  return {reinterpret_cast<const std::byte*>(elements), 0, 1};
}

/** Rows that begin at `starts`, each with its elements `stride` apart. */
template <typename T>
struct Grid {
  Strided<T> starts;
  int64_t stride;

  /**
   * Calls `visit(row, elements, count)` for each of `height` rows of `width`.
   * If `may_join` and the strides allow, one call for row 0 has them all.
   */
  void for_each_run(int64_t height, int64_t width, bool may_join, auto visit)
      const {
    auto step = width == 1 ? starts.stride : stride;
    if (may_join && starts.stride == width * step) {
      width *= std::exchange(height, 1);
    }
    for (int64_t i = 0; i < height; ++i) {
      visit(i, Strided<T>(starts.from(i).data, 0, step), width);
    }
  }
};

/** Counts a negative index from the end. In range if the result is < size. */
template <typename Index>
uint64_t wrap(Index index, uint64_t size) {
  if constexpr (std::is_signed_v<Index>) {
    return index + (size & (int64_t{index} >> 63));
  } else {
    return index;
  }
}

/** The place of `index` on an axis, or kDropped. */
template <typename Index>
int64_t resolve(Index index, int64_t size, Mode mode) {
  uint64_t place = wrap(index, size);
  if (place < static_cast<uint64_t>(size)) [[likely]] {
    return place;
  }
  if (mode == Mode::Drop) {
    return kDropped;
  }
  return index > 0 ? size - 1 : 0;
}

} // namespace mlx_scatter64::cpu
