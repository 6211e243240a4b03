// The ops on grouped entries.
//
// An *entry* joins a *source* row to a *target* row, and may have a weight. A
// target's entries are its segment. A row has `heads` parts of `channels`
// elements each, and an entry has a weight for each head. With B items in the
// batch, E entries, and N rows on one side, the arrays have these shapes:
//
//   order    (B, E)      int32. The entries, sorted by row. A position in that
//                        list is a *place*. With no order, place e has entry e
//   offsets  (B, N + 1)  int32. The place at which each row's entries start
//   ids      (B, E)      Each entry's row. It is dropped if, as unsigned, that
//                        is N or more
//   rows     (B, N, heads, channels)
//   weights  (B, E, heads)
//
// B is 1 for an array that the batch shares. A side may have offsets, or ids,
// or both. If it has neither, entry e has row e.
//
// The derivative of a maximum or minimum is a sum over only the entries that
// gave it. A *gate* picks those. It has three arrays from the original call:
// its data as the source gate, its weights as the gate weights, and its result
// as the target gate. A column of an entry counts only if data times weight
// equals the result. A transposed call has the data on the target side.

#pragma once

#include <array>
#include <optional>

#include "kernels/shared/segments.h"
#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

struct Call;

/** Everything about a call on grouped entries except its arrays. */
struct SegmentSpec {
  std::string op;
  SegmentReduction reduction = SegmentReduction::Sum;
  int entries = 0;
  int targets = 0;
  int sources = 0;
  /** An argmax or an argmin has no weights. */
  Winner winner = Winner::Value;
  bool is_transposed = false;
  /** Whether grouped() counts negative target ids from the end. */
  bool wraps = false;

  bool operator==(const SegmentSpec&) const = default;
};

struct SegmentCall {
  SegmentSpec spec;
  mx::Stream s;
  std::array<std::optional<mx::array>, kSegmentInputs> arrays;

  /** Whether a batch of this size is within the limits of both backends. */
  static bool fits(
      double batch,
      double entries,
      double rows,
      double heads,
      double channels);

  /** Whether the kernels for that stream support the dtype. */
  static bool takes(mx::Dtype dtype, mx::Stream s);

  const mx::array& operator[](SegmentInput input) const {
    return arrays[input].value();
  }

  bool has(SegmentInput input) const {
    return arrays[input].has_value();
  }

  int batch() const;

  /** What a backend needs, once the arrays are row-contiguous. */
  SegmentLayout layout() const;

  /** An array's place among the inputs of the call's node. */
  int position(SegmentInput input) const;

  // These give another call.

  SegmentCall with(SegmentInput input, std::optional<mx::array> array) const;
  /** With the sources and the targets swapped. */
  SegmentCall transposed() const;
  /** With target offsets. An id that it drops becomes `targets`. */
  SegmentCall grouped() const;
  /** With ids for each side that has offsets. */
  SegmentCall with_ids() const;

  // These are the ops.

  /** Makes any integers valid as target offsets. */
  mx::array cleaned_offsets() const;

  /** The offsets of the targets, if the call has their counts in that place. */
  mx::array summed_counts() const;

  /**
   * For each target, the reduction of source row times weight. One source row
   * may stand for all of them.
   */
  mx::array reduced() const;

  /** For each entry and head, the dot product of its two rows, or else 0. */
  mx::array dots() const;

  /**
   * The softmax within each segment. It takes float32 source rows, one for each
   * entry and with one head. With weights of the same shape it gives the jvp
   * instead. The rows are then the softmax's result, and the weights a tangent.
   */
  mx::array softmax() const;
};

/**
 * Reduces the updates of `call` into slots of `shape`, if the backend finds
 * that it pays to group the index first. It ignores the call's operand.
 */
std::optional<mx::array> reduced_by_grouping(
    const Call& call,
    const mx::Shape& shape,
    SegmentReduction reduction,
    Winner winner = Winner::Value);

namespace cpu {
bool grouping_pays(const SegmentLayout& layout);
}

namespace metal {
bool grouping_pays(const SegmentLayout& layout);
}

/** What their primitives share. No input or output is ever empty. */
class Segmented : public Planned {
 public:
  explicit Segmented(const SegmentCall& call);

  SCATTER64_DEFINE_VMAP()
  /** These give zeros, which suits integers. */
  SCATTER64_DEFINE_GRADS()
  double work(const Arrays& inputs) const override;
  bool is_equivalent(const mx::Primitive& other) const override;

  /** The same op on other arguments. */
  virtual Arrays rebuilt(const SegmentCall& call) const = 0;

 protected:
  SegmentCall call_of(const Arrays& inputs) const;

  /** The call without its arrays, which are the node's inputs. */
  SegmentCall bare_;
  /** Which array each input is. */
  std::vector<SegmentInput> roles_;
};

#define SCATTER64_DEFINE_SEGMENTED(text)                         \
  using Segmented::Segmented;                                    \
  SCATTER64_DEFINE_NAME(text)                                    \
  Arrays rebuilt(const SegmentCall& call) const override;        \
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override; \
  metal::Plan plan(const Arrays& inputs) const override;

/** A stable sort by target. Its outputs are the offsets, order and ids. */
class GroupEntries : public Segmented {
 public:
  SCATTER64_DEFINE_SEGMENTED("GroupEntries")
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;

  bool is_equivalent(const mx::Primitive&) const override {
    return false;
  }
};

class CleanOffsets : public Segmented {
 public:
  SCATTER64_DEFINE_SEGMENTED("CleanOffsets")
};

class SumCounts : public Segmented {
 public:
  SCATTER64_DEFINE_SEGMENTED("SumCounts")
};

/** Gives the ids of target offsets that have no order. */
class ExpandOffsets : public Segmented {
 public:
  SCATTER64_DEFINE_SEGMENTED("ExpandOffsets")
};

class ReduceEntries : public Segmented {
 public:
  SCATTER64_DEFINE_SEGMENTED("ReduceEntries")
  SCATTER64_DEFINE_GRADS()
  std::vector<int> sparse_inputs(const Arrays& inputs) const override;
};

class DotEntries : public Segmented {
 public:
  SCATTER64_DEFINE_SEGMENTED("DotEntries")
  SCATTER64_DEFINE_GRADS()
};

class SoftmaxEntries : public Segmented {
 public:
  SCATTER64_DEFINE_SEGMENTED("SoftmaxEntries")
  SCATTER64_DEFINE_GRADS()
};

} // namespace mlx_scatter64
