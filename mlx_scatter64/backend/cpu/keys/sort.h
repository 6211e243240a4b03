// The CPU's stable sort of rows, for `argsort` and `group`.

#pragma once

#include "mlx_scatter64/ops/sort.h"

namespace mlx_scatter64::cpu {

/** One column of keys, without a handle that would keep its array. */
struct SortColumn {
  const std::byte* data;
  int64_t stride;
  mx::Dtype dtype;
  SortRule rule;
};

/** The columns of some matrices, which have a rule each and any strides. */
std::vector<SortColumn> columns_of(
    const Arrays& matrices,
    const std::vector<SortRule>& rules);

/**
 * Fills `order` with `count` rows, sorted by key. If `is_listed`, it holds
 * those rows already, in ascending order. Otherwise they are the first `count`.
 */
void sort_rows(
    const std::vector<SortColumn>& columns,
    int32_t* order,
    int64_t count,
    bool is_listed);

/** The scratch that it allocates. */
inline double sort_bytes(int64_t count) {
  return 2.0 * count * sizeof(uint64_t);
}

} // namespace mlx_scatter64::cpu
