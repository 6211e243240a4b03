// Finds the nonzero elements of an array, in two steps so that their number can
// be read between them. backend/common/bitmap.h says what passes from one step
// to the next.
//
// Under vmap, every array has the batch as its leading axes.

#pragma once

#include "mlx_scatter64/core/primitive.h"
#include "mlx_scatter64/core/selection.h"

namespace mlx_scatter64 {

enum MarkOutput : int { kBitmap, kMarkCount };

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
Arrays mark_nonzero(std::string_view op, const mx::array& x, mx::Stream s);

/** For each axis, the int32 coordinates of the marked elements, in row-major
 * order. */
Arrays list_marked(
    std::string_view op,
    const mx::array& bitmap,
    ListSpec spec,
    mx::Stream s);

/** Its input is never empty. */
class MarkNonzero : public Planned {
 public:
  MarkNonzero(mx::Stream stream, std::string_view op, MarkSpec spec)
      : Planned(stream, std::string(op)), spec_(spec) {}

  SCATTER64_DEFINE_PLANNED("MarkNonzero")

 private:
  MarkSpec spec_;
};

/** Neither its input nor its outputs are ever empty. */
class ListMarked : public Planned {
 public:
  ListMarked(mx::Stream stream, std::string_view op, ListSpec spec)
      : Planned(stream, std::string(op)), spec_(std::move(spec)) {}

  SCATTER64_DEFINE_PLANNED("ListMarked")

 private:
  ListSpec spec_;
};

} // namespace mlx_scatter64
