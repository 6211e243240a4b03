#include "mlx_scatter64/backend/cpu/scatter/reducer.h"

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/scatter/flat.h"

namespace mlx_scatter64::cpu {

namespace {

// One call of Reducer::reduce().
class Pass {
 public:
  Pass(
      const Reducer& loops,
      const LoopNest& nest,
      const std::byte* updates,
      std::byte* out)
      : loops_(loops),
        nest_(nest),
        updates_(updates),
        out_(out),
        misses_cache_(
            nest.layout().row_count() * nest.layout().row_pitch *
                loops.slot_bytes >
            tuning::kPrefetchBytes) {}

  void run(SlotRange range) const {
    auto &dim = nest_.dim(), &row = nest_.row();
    bool has_every_step = kHasVectors && loops_.fold && range == SlotRange{};
    bool has_elements = has_every_step && row.size == 1;
    bool has_short_rows = has_every_step && row.slot_stride == 1 &&
        row.update_stride == 1 &&
        row.size * loops_.slot_bytes <= tuning::kFlatRowBytes;
    if (has_elements && nest_.flat_index_bytes() && nest_.axis_stride(0) == 1) {
      reduce_flat_lines();
    } else if (
        has_elements && dim.keeps_indices() && dim.slot_stride == 0 &&
        dim.update_stride == 1) {
      fold_lines();
    } else {
      // A flat loop cannot prefetch past the end of a block, and a queue can.
      reduce_blocks(range, has_elements && !misses_cache_, has_short_rows);
    }
  }

 private:
  // A line that takes slots for its indices.
  FlatLine line_of_slots(const Cursor& at, const int64_t* slots, int64_t count)
      const {
    return {
        .out = out_,
        .size = INT64_MAX,
        .pitch = 1,
        .width = nest_.row().size,
        .indices = reinterpret_cast<const std::byte*>(slots),
        .updates = updates_ + at.update * loops_.update_bytes,
        .update_stride = nest_.dim().update_stride,
        .count = count,
        .misses_cache = misses_cache_};
  }

  // A line that reads the indices of a flat loop nest.
  FlatLine line_of_indices(const Cursor& at, int64_t count) const {
    auto& axis = nest_.layout().axes[0];
    auto line = line_of_slots(at, nullptr, count);
    line.out += at.slot * loops_.slot_bytes;
    line.size = axis.size;
    line.pitch = nest_.axis_stride(0);
    line.indices = axis.dtype.size() == 4 ? nest_.indices<int32_t>(0, at).data
                                          : nest_.indices<int64_t>(0, at).data;
    line.is_signed = mx::issubdtype(axis.dtype, mx::signedinteger);
    line.mode = nest_.layout().mode;
    return line;
  }

  void reduce_flat_lines() const {
    auto loop = nest_.flat_index_bytes() == 4 ? loops_.reduce_flat32
                                              : loops_.reduce_flat64;
    nest_.for_each_line(
        [&](auto& at) { loop(line_of_indices(at, nest_.dim().size)); });
  }

  void fold_lines() const {
    nest_.for_each_line([&](const Cursor& at) {
      if (auto slot = nest_.slot_at(at); slot != kDropped) {
        auto line = line_of_slots(at, nullptr, nest_.dim().size);
        line.out += slot * loops_.slot_bytes;
        loops_.fold(line);
      }
    });
  }

  void reduce_blocks(SlotRange range, bool has_elements, bool has_short_rows)
      const {
    TargetQueue queue(nest_, range, [&](auto targets) {
      loops_.reduce_targets(
          out_, updates_, targets, nest_.row(), misses_cache_);
    });
    auto reduce_block = [&](const Block& block) {
      if (!block.drops_none || !(has_elements || has_short_rows)) {
        return queue.append(block);
      }
      queue.flush();
      auto line = line_of_slots(block.at, block.slots, block.count);
      has_elements ? loops_.reduce_flat64(line)
                   : void(loops_.reduce_short_rows(line));
    };
    LoopNest::Shortcut read_indices = [&](const Cursor& at, int64_t left) {
      queue.flush();
      return loops_.reduce_short_rows(line_of_indices(at, left));
    };
    bool is_flat = has_short_rows && nest_.flat_index_bytes() == 8;
    nest_.for_each_block(reduce_block, is_flat ? read_indices : nullptr);
    queue.flush();
  }

  const Reducer& loops_;
  const LoopNest& nest_;
  const std::byte* updates_;
  std::byte* out_;
  bool misses_cache_;
};

} // namespace

void Reducer::reduce(
    const LoopNest& nest,
    SlotRange range,
    const std::byte* updates,
    std::byte* out) const {
  Pass(*this, nest, updates, out).run(range);
}

Reducer reducer_for(Reduction reduction, mx::Dtype dtype) {
  Reducer reducer;
  with_functor(reduction, dtype, [&]<typename Op, typename T>(Op, T) {
    reducer = reducer_of<Op, T>();
  });
  return reducer;
}

} // namespace mlx_scatter64::cpu
