// On the CPU, the fixed order needs no sort. Updates arrive in row-major order,
// so a slot need only count them, and keep one unfinished group of each size.

#include "mlx_scatter64/backend/cpu/ordered.h"

#include <bit>

#include "kernels/shared/fixed_order.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/floats.h"
#include "mlx_scatter64/backend/cpu/loops.h"

namespace mlx_scatter64::cpu {

namespace {

// Counts are cleared whole if there are at most this many for each update.
constexpr int64_t kSweepCountsPerUpdate = 16;

template <typename T>
T* temporary(int64_t count, mx::Stream stream) {
  mx::array bytes(allocate(count * sizeof(T)), {}, mx::uint8);
  mx::cpu::get_command_encoder(stream).add_temporary(bytes);
  return count > 0 ? bytes.data<T>() : nullptr;
}

// The slots of a row are always updated together, so they share one count. A
// row with more than one group of updates gets a tree. That is a wider count,
// and a row of totals for each size of group.
template <typename Number, Reduction reduction>
class OrderedTask {
 public:
  OrderedTask(Job job, const mx::array& updates, mx::array& out, mx::Stream s)
      : job_(std::move(job)),
        source_(updates.data<std::byte>()),
        out_(out.data<T>()),
        width_(job_.row().size),
        pitch_(std::abs(job_.row().slot_stride) == 1 ? width_ : 1),
        row_count_((out.size() - 1) / pitch_ + 1),
        step_count_(job_.step_count()) {
    auto most_trees =
        std::min<int64_t>(out.size() / width_, step_count_ / (kGroupSize + 1));
    states_ = temporary<uint32_t>(row_count_, s);
    trees_ = temporary<Tree>(most_trees, s);
    level_size_ = most_trees * width_;
    auto levels = std::bit_width(uint64_t(step_count_) / 2) / kGroupBits;
    totals_ = temporary<Total>(levels * level_size_, s);
  }

  void operator()() {
    clear_states();
    if (width_ == 1) {
      reduce(Constant<int64_t{1}>{}, Constant<int64_t{1}>{});
    } else {
      reduce(width_, pitch_);
    }
    for (uint32_t tree = 0; tree < tree_count_; ++tree) {
      close_groups(tree, true);
    }
  }

 private:
  using T = typename Number::Element;
  using Order = FixedOrder<Number>;
  using Total = typename Order::Total;

  struct Tree {
    int64_t slot;
    uint64_t count;
  };

  // A state is a count up to kGroupSize, or a tree's number plus this.
  static constexpr uint32_t kFirstTree = kGroupSize + 1;

  struct Apply {
    T operator()(T slot, T update) const {
      return Number::with_canonical_nans(
          combine_floats<Number>(slot, update, reduction));
    }
  };

  void clear_states() {
    if (row_count_ <= step_count_ * kSweepCountsPerUpdate) {
      std::fill_n(states_, row_count_, 0);
      return;
    }
    job_.for_each_target([&](auto targets) {
      for (auto to : targets) {
        states_[to.slot / pitch_] = 0;
      }
    });
  }

  // For rows of one slot both are Constants, to save loops and a division.
  void reduce(auto width, auto pitch) {
    auto fetch = [=, this](Target to) {
      prefetch<uint32_t, true>(states_, to.slot / pitch);
      prefetch<T, true>(out_, to.slot);
    };
    auto apply = [=, this](Target to) {
      Strided<T> updates(source_, to.update, job_.row().update_stride);
      auto& state = states_[to.slot / pitch];
      if (state >= kGroupSize) {
        join(tree_for(state, to.slot), updates, width);
      } else if (++state; width == 1) {
        out_[to.slot] = Apply{}(out_[to.slot], updates[0]);
      } else {
        reduce_row<Apply>(
            out_ + to.slot, job_.row().slot_stride, updates, width);
      }
    };
    job_.for_each_target([&](auto targets) {
      pipeline(targets, tuning::kSlotsAhead, fetch, apply);
    });
  }

  uint32_t tree_for(uint32_t& state, int64_t slot) {
    if (state == kGroupSize) {
      trees_[tree_count_] = {slot, kGroupSize};
      state = kFirstTree + tree_count_++;
    }
    return state - kFirstTree;
  }

  void join(uint32_t tree, Strided<T> updates, auto width) {
    auto rank = trees_[tree].count;
    bool begins = rank % kGroupSize == 0;
    if (begins && rank > kGroupSize) {
      close_groups(tree, false);
    }
    auto* totals = totals_ + tree * width;
    for (int64_t j = 0; j < width; ++j) {
      auto part = Order::total_of(updates[j], reduction);
      totals[j] = begins ? part : Order::join(totals[j], part, reduction);
    }
    trees_[tree].count = rank + 1;
  }

  // Finishes the group that has the latest update, and any larger group that
  // this completes. With `is_last`, it finishes incomplete groups too.
  void close_groups(uint32_t tree, bool is_last) {
    auto* totals = totals_ + tree * width_;
    auto group = (trees_[tree].count - 1) / kGroupSize;
    for (; group >= kGroupSize; group /= kGroupSize, totals += level_size_) {
      auto place = group % kGroupSize;
      auto* above = totals + level_size_;
      for (int64_t j = 0; j < width_; ++j) {
        above[j] = place == 0 ? totals[j]
                              : Order::join(above[j], totals[j], reduction);
      }
      if (!is_last && place != kGroupSize - 1) {
        return;
      }
    }
    for (int64_t j = 0; j < width_; ++j) {
      auto& slot = out_[trees_[tree].slot + j * job_.row().slot_stride];
      slot = Number::with_canonical_nans(
          Order::apply_total(slot, totals[j], reduction));
    }
  }

  Job job_;
  const std::byte* source_;
  T* out_;
  int64_t width_;
  /** No two rows begin within this many slots. */
  int64_t pitch_;
  int64_t row_count_;
  int64_t step_count_;
  /** Totals are stored by size of group, as the smallest are used most. */
  int64_t level_size_;
  uint32_t* states_;
  Tree* trees_;
  Total* totals_;
  uint32_t tree_count_ = 0;
};

} // namespace

void reduce_in_order(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    mx::array& out,
    const Job& job,
    Reduction reduction) {
  with_number(encoding_of(out.dtype()), [&]<typename Number>(Number, auto) {
    with_reduction(reduction, [&](auto constant) {
      constexpr auto kReduction = decltype(constant)::value;
      if constexpr (rounds(kReduction, Encoding::Float32)) {
        OrderedTask<Number, kReduction> task(
            job, inputs[kUpdates], out, stream);
        dispatch(stream, inputs, out, std::move(task));
      } else {
        throw_wrong_dtype();
      }
    });
  });
}

} // namespace mlx_scatter64::cpu
