// The two steps of `repeat`. Python can read the total between them.

#pragma once

#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

/**
 * The int32 offsets of runs with those lengths, from 0 to their total. A
 * negative count is 0, and the offsets stop rising at INT32_MAX.
 */
mx::array offsets_of_counts(const mx::array& counts, mx::Stream s);

struct RepeatSpec {
  int axis;
  /** The result's length along that axis. */
  int size;
};

/** Fills run n with row n of `x`, and any places after the last with `fill`. */
mx::array repeat(
    const mx::array& x,
    const mx::array& offsets,
    const mx::array& fill,
    RepeatSpec spec,
    mx::Stream s);

enum RepeatInput : int { kRepeated, kRunOffsets, kPadding };

/**
 * A repeat is a gather by the expanded offsets. This primitive lets the CPU do
 * without those, and takes its rules from that definition. No array is empty.
 */
class Repeat : public Planned {
 public:
  Repeat(mx::Stream stream, RepeatSpec spec)
      : Planned(stream, "repeat"), spec_(spec) {}

  SCATTER64_DEFINE_NAME("Repeat64")
  SCATTER64_DEFINE_VMAP()
  SCATTER64_DEFINE_GRADS()
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override;

 private:
  RepeatSpec spec_;
};

} // namespace mlx_scatter64
