// The primitives of `group` and `lookup`. None of their inputs is ever empty.

#pragma once

#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

/** A table has two entries for each row, and numbers them in 31 bits. */
constexpr int64_t kMaxKeyRows = int64_t{1} << 30;

/** Throws past that limit. Under vmap, `rows` counts those of every item. */
void check_rows(std::string_view op, const char* role, double rows);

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

enum SortOutput : int { kOrder, kPlaces };

/**
 * A stable sort of a matrix with a key in each row. Returns the int32 rows in
 * the order of their keys, and each row's place in that order.
 */
Arrays sort_keys(std::string_view op, const mx::array& keys, mx::Stream s);

/** It has no rule for vmap, as `group` uses it only for unbatched keys. */
class SortKeys : public Planned {
 public:
  using Planned::Planned;

  SCATTER64_DEFINE_NAME("SortKeys")
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override;
  metal::Plan plan(const Arrays& inputs) const override;
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;
};

class Lookup : public Planned {
 public:
  explicit Lookup(mx::Stream stream) : Planned(stream, "lookup") {}

  SCATTER64_DEFINE_PLANNED("Lookup64")
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;
};

} // namespace mlx_scatter64
