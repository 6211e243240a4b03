// Numbers the distinct keys of an array, and finds keys in one.
//
// An array of keys has one key in each row. Its last axis holds the key's
// columns, which are integers of 32 or 64 bits. Every result is int32.

#pragma once

#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

/** A table has two entries for each row, and numbers them in 31 bits. */
constexpr int64_t kMaxKeyRows = int64_t{1} << 30;

enum KeyInput : int { kKeys, kQueries };
enum GroupOutput : int { kIds, kFirstRows, kGroupCount };

struct GroupSpec {
  /** How many first rows to list. The list is padded with -1. */
  int size;
  /** Whether groups are in the order of their keys, or of their first rows. */
  bool sorts;
};

/** `keys` is a matrix. Returns the arrays of GroupOutput. */
std::vector<mx::array>
group_rows(const mx::array& keys, GroupSpec spec, mx::Stream s);

/**
 * The first row of `keys` that equals each query, or -1. `queries` has the same
 * dtype and last axis, and any other axes.
 */
mx::array
look_up_rows(const mx::array& keys, const mx::array& queries, mx::Stream s);

/** Its keys are never empty. */
class Group : public FixedShapes<GroupSpec> {
 public:
  using FixedShapes::FixedShapes;

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_VMAP()

  const char* name() const override {
    return "Group64";
  }
};

/** Neither its keys nor its queries are ever empty. */
class Lookup : public FixedShapes<std::monostate> {
 public:
  using FixedShapes::FixedShapes;

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_VMAP()

  const char* name() const override {
    return "Lookup64";
  }
};

// What each needs besides its inputs and outputs.
double scratch_of_group(const mx::array& keys, GroupSpec spec);
double scratch_of_lookup(const mx::array& keys, const mx::array& queries);

} // namespace mlx_scatter64
