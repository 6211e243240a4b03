// The primitives of `group` and `lookup`. None of their inputs is ever empty.

#pragma once

#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

/** A table has two entries for each row, and numbers them in 31 bits. */
constexpr int64_t kMaxKeyRows = int64_t{1} << 30;

/** Throws past that limit. Under vmap, `rows` counts those of every item. */
void check_rows(std::string_view op, const char* role, double rows);

/**
 * From rows of a batch that was taken as one matrix to rows of their own items,
 * which have `rows` each. It keeps -1.
 */
mx::array within_items(const mx::array& batch, int rows, mx::Stream s);

enum KeyInput : int { kKeys, kQueries };

enum GroupOutput : int { kIds, kFirstRows, kGroupCount };

class Group : public Planned {
 public:
  Group(mx::Stream stream, int size, bool sorts)
      : Planned(stream, "group"), size_(size), sorts_(sorts) {}

  SCATTER64_DEFINE_PLANNED("Group64")
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;

 private:
  int size_;
  bool sorts_;
};

class Lookup : public Planned {
 public:
  explicit Lookup(mx::Stream stream) : Planned(stream, "lookup") {}

  SCATTER64_DEFINE_PLANNED("Lookup64")
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;
};

} // namespace mlx_scatter64
