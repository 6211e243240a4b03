// The primitives of `group` and `lookup`. None of their inputs is ever empty.

#pragma once

#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

/** A table has two entries for each row, and numbers them in 31 bits. */
constexpr int64_t kMaxKeyRows = int64_t{1} << 30;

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
