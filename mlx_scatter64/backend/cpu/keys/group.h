// Numbers the distinct keys of a matrix, for `group` and for a KeyTable.

#pragma once

#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/cpu/keys/sort.h"

namespace mlx_scatter64::cpu {

/** Row-contiguous keys, without a handle that would keep their array. */
struct KeyColumns {
  explicit KeyColumns(const mx::array& keys)
      : data(keys.data<std::byte>()),
        rows(key_count(keys)),
        key_bytes(keys.shape(-1) * keys.itemsize()) {}

  const std::byte* data;
  int64_t rows;
  int64_t key_bytes;
};

/** Writes the outputs of the op `group`. */
struct GroupTask {
  KeyColumns keys;
  int32_t* ids;
  int32_t* first;
  int64_t size;
  int32_t* count;
  /** With none, the groups are in order of first appearance. */
  std::vector<SortColumn> sort_by;

  void operator()() const;

  /** The buffers that it allocates for that many rows, if it does not sort. */
  static std::vector<double> scratch_bytes(int64_t rows);

 private:
  void number_groups(
      const int32_t* first_rows,
      const std::vector<int32_t>& displaced) const;
};

} // namespace mlx_scatter64::cpu
