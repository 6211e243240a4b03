// Numbers the distinct keys of a matrix, for `group` and for a KeyTable.

#pragma once

#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"

namespace mlx_scatter64::cpu {

/** Row-contiguous keys, without a handle that would keep their array. */
struct KeyColumns {
  explicit KeyColumns(const mx::array& keys)
      : data(keys.data<std::byte>()),
        rows(key_count(keys)),
        columns(keys.shape(-1)),
        itemsize(keys.itemsize()),
        is_signed(mx::issubdtype(keys.dtype(), mx::signedinteger)) {}

  int64_t key_bytes() const {
    return columns * itemsize;
  }

  /** An unsigned integer in the order of the values. */
  uint64_t key_of(int64_t row, int64_t column) const {
    auto at = row * columns + column;
    uint64_t bits = itemsize == 8 ? Strided<uint64_t>(data, 0, 1)[at]
                                  : Strided<uint32_t>(data, 0, 1)[at];
    return bits ^ uint64_t{is_signed} << (8 * itemsize - 1);
  }

  const std::byte* data;
  int64_t rows;
  int64_t columns;
  int64_t itemsize;
  bool is_signed;
};

/** Writes the outputs of the op `group`. */
struct GroupTask {
  KeyColumns keys;
  bool sorts;
  int32_t* ids;
  int32_t* first;
  int64_t size;
  int32_t* count;

  void operator()() const;

  /** The buffers that it allocates for that many rows, if it does not sort. */
  static std::vector<double> scratch_bytes(int64_t rows);

 private:
  void number_groups(
      const int32_t* first_rows,
      const std::vector<int32_t>& displaced) const;
};

} // namespace mlx_scatter64::cpu
