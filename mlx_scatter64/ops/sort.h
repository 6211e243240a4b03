// The stable sort of rows that `argsort` and `group` share.

#pragma once

#include "kernels/shared/sort_key.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

inline SortRule sort_rule_of(mx::Dtype dtype, bool descends = false) {
  return sort_rule(encoding_of(dtype), dtype.size(), descends);
}

/** The rows in the order of their keys, and each row's place in that order. */
enum SortOutput : int { kOrder, kPlaces };

/** Both outputs, for one matrix of integers in ascending order. */
Arrays sort_keys(std::string_view op, const mx::array& keys, mx::Stream s);

struct SortSpec {
  /** One for each input. */
  std::vector<SortRule> rules;
  bool gives_places = false;
};

/**
 * Its inputs are matrices with equally many rows, and are never empty. A row's
 * key is its elements in all of them, from the most significant.
 */
class SortRows : public Planned {
 public:
  SortRows(mx::Stream stream, std::string_view op, SortSpec spec)
      : Planned(stream, std::string(op)), spec_(std::move(spec)) {}

  SCATTER64_DEFINE_PLANNED("SortRows")
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;

 private:
  SortSpec spec_;
};

} // namespace mlx_scatter64
