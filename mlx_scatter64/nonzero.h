// Finds the nonzero elements of an array, in two steps so that their number can
// be read between them. backend/common/marks.h says what passes from one step
// to the next.
//
// Under vmap, every array has the batch as its leading axes.

#pragma once

#include "mlx_scatter64/primitives.h"
#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

enum MarkOutput : int { kMarks, kMarkCount };

struct MarkSpec {
  /** The axes and the elements of one item of the batch. */
  int ndim;
  int64_t length;
  /** An element is zero if all of these bits are. They exclude signs. */
  uint64_t value_bits;
};

struct ListSpec {
  /** Of the array that was marked. It has at least one axis. */
  mx::Shape shape;
  /** The length of each list. */
  int size;
  /** For each axis, what its list is padded with. */
  std::vector<int32_t> fills;
};

/** Returns the arrays of MarkOutput. The count is int32. */
std::vector<mx::array>
mark_nonzero(std::string_view op, const mx::array& x, mx::Stream s);

/** For each axis, the int32 coordinates of the marks, in row-major order. */
std::vector<mx::array> list_marked(
    std::string_view op,
    const mx::array& marks,
    ListSpec spec,
    mx::Stream s);

/** Its input is never empty. */
class MarkNonzero : public FixedShapes<MarkSpec> {
 public:
  using FixedShapes::FixedShapes;

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_VMAP()

  const char* name() const override {
    return "MarkNonzero";
  }
};

/** Neither its input nor its outputs are ever empty. */
class ListMarked : public FixedShapes<ListSpec> {
 public:
  using FixedShapes::FixedShapes;

  SCATTER64_DEFINE_EVALS()
  SCATTER64_DEFINE_VMAP()

  const char* name() const override {
    return "ListMarked";
  }
};

} // namespace mlx_scatter64
