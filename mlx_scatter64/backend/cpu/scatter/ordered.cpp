// On the CPU, the fixed order needs no sort. Updates arrive in row-major order,
// so a slot need only count them, and keep one unfinished group of each size.

#include <bit>

#include "kernels/shared/fixed_order.h"
#include "mlx_scatter64/backend/cpu/indexing/floats.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"

namespace mlx_scatter64::cpu {

namespace {

// Counts are cleared whole if there are at most this many for each update.
constexpr int64_t kSweepCountsPerUpdate = 16;

// The slots of a row are always updated together, so they share one count. A
// row with more than one group of updates gets a *tree*. That is a wider count,
// and a row of totals for each size of group. In half precision every updated
// row gets one, which also has the row's running values.
struct Tree {
  int64_t slot;
  uint64_t count;
  /** Its row among the totals of each size, once it has a second group. */
  int64_t row;
};

// The length of each of a task's buffers.
struct Sizes {
  Sizes(const LoopNest& nest, int64_t slots, bool runs_in_slot)
      : width(nest.row().size),
        pitch(std::abs(nest.row().slot_stride) == 1 ? width : 1),
        states((slots - 1) / pitch + 1) {
    auto steps = nest.step_count();
    auto with_groups = std::min(slots / width, steps / (kGroupSize + 1));
    trees = runs_in_slot ? with_groups : std::min(slots / width, steps);
    running = runs_in_slot ? 0 : trees * width;
    level = with_groups * width;
    totals = std::bit_width(uint64_t(steps) / 2) / kGroupBits * level;
  }

  int64_t width;
  /** No two rows begin within this many slots. */
  int64_t pitch;
  int64_t states;
  int64_t trees;
  int64_t running;
  /** Totals are stored by size of group, as the smallest are used most. */
  int64_t level;
  int64_t totals;
};

// `Stored` is the Number of the dtype itself.
template <typename Order, typename Stored, bool divides>
class OrderedTask {
 public:
  explicit OrderedTask(const Task& task)
      : nest_(task.nest),
        source_(task.updates.data()),
        out_(reinterpret_cast<T*>(task.out)),
        sizes_(nest_, task.slots, Order::kRunsInSlot) {}

  std::vector<double> scratch_bytes() const {
    return {
        double(sizes_.states) * sizeof(*states_),
        double(sizes_.trees) * sizeof(Tree),
        double(sizes_.running + sizes_.totals) * sizeof(Total)};
  }

  void operator()() {
    Scratch<uint32_t> states(sizes_.states);
    Scratch<Tree> trees(sizes_.trees);
    Scratch<Total> running(sizes_.running), totals(sizes_.totals);
    states_ = states.data();
    trees_ = trees.data();
    running_ = running.data();
    totals_ = totals.data();
    clear_states();
    if (sizes_.width == 1) {
      reduce(Constant<int64_t{1}>{}, Constant<int64_t{1}>{});
    } else {
      reduce(sizes_.width, sizes_.pitch);
    }
    for (uint32_t tree = 0; tree < tree_count_; ++tree) {
      finish(tree);
    }
  }

 private:
  using T = typename Stored::Element;
  using Total = typename Order::Total;

  // A state is a count up to kInSlot, or else a tree's number plus kFirstTree.
  static constexpr uint32_t kInSlot = Order::kRunsInSlot ? kGroupSize : 0;
  static constexpr uint32_t kFirstTree = kInSlot + 1;

  static T element_of(Total running) {
    return Stored::with_canonical_nans(Order::finish(running));
  }

  struct Apply {
    T operator()(T slot, T update) const {
      return element_of(
          Order::with_update(Order::start(slot), update, divides));
    }
  };

  void clear_states() {
    if (sizes_.states <= nest_.step_count() * kSweepCountsPerUpdate) {
      std::fill_n(states_, sizes_.states, 0);
      return;
    }
    nest_.for_each_target([&](auto targets) {
      for (auto to : targets) {
        states_[to.slot / sizes_.pitch] = 0;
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
      Strided<T> updates(source_, to.update, nest_.row().update_stride);
      auto& state = states_[to.slot / pitch];
      if (state >= kInSlot) {
        join(tree_for(state, to.slot), updates, width);
      } else if constexpr (Order::kRunsInSlot) {
        ++state;
        width == 1
            ? void(out_[to.slot] = Apply{}(out_[to.slot], updates[0]))
            : reduce_row<Apply>(
                  out_ + to.slot, nest_.row().slot_stride, updates, width);
      }
    };
    nest_.for_each_target([&](auto targets) {
      pipeline(targets, tuning::kSlotsAhead, fetch, apply);
    });
  }

  T& slot_of(uint32_t tree, int64_t column) const {
    return out_[trees_[tree].slot + column * nest_.row().slot_stride];
  }

  Total& running_of(uint32_t tree, int64_t column) const {
    return running_[tree * sizes_.width + column];
  }

  uint32_t tree_for(uint32_t& state, int64_t slot) {
    if (state == kInSlot) {
      auto tree = tree_count_++;
      trees_[tree] = {slot, kInSlot};
      state = kFirstTree + tree;
      for (int64_t j = 0; !Order::kRunsInSlot && j < sizes_.width; ++j) {
        running_of(tree, j) = Order::start(slot_of(tree, j));
      }
    }
    return state - kFirstTree;
  }

  void join(uint32_t tree, Strided<T> updates, auto width) {
    auto earlier = trees_[tree].count;
    if (earlier < kGroupSize) {
      for (int64_t j = 0; j < width; ++j) {
        auto& running = running_of(tree, j);
        running = Order::with_update(running, updates[j], divides);
      }
    } else {
      bool begins = earlier % kGroupSize == 0;
      if (earlier == kGroupSize) {
        trees_[tree].row = row_count_++;
      } else if (begins) {
        close_groups(tree, false);
      }
      auto* totals = totals_ + trees_[tree].row * width;
      for (int64_t j = 0; j < width; ++j) {
        auto part = Order::total_of(updates[j]);
        totals[j] = begins ? part : Order::Scaled::join(totals[j], part, false);
      }
    }
    trees_[tree].count = earlier + 1;
  }

  // Finishes the group that has the latest update, and any larger group that
  // this completes. With `is_last`, it finishes incomplete groups too.
  void close_groups(uint32_t tree, bool is_last) {
    auto* totals = totals_ + trees_[tree].row * sizes_.width;
    auto group = (trees_[tree].count - 1) / kGroupSize;
    for (; group >= kGroupSize; group /= kGroupSize, totals += sizes_.level) {
      auto place = group % kGroupSize;
      auto* above = totals + sizes_.level;
      for (int64_t j = 0; j < sizes_.width; ++j) {
        above[j] = place == 0 ? totals[j]
                              : Order::Scaled::join(above[j], totals[j], false);
      }
      if (!is_last && place != kGroupSize - 1) {
        return;
      }
    }
    for (int64_t j = 0; j < sizes_.width; ++j) {
      if constexpr (Order::kRunsInSlot) {
        auto own = Order::start(slot_of(tree, j));
        slot_of(tree, j) =
            element_of(Order::with_group(own, totals[j], divides));
      } else {
        auto& running = running_of(tree, j);
        running = Order::with_group(running, totals[j], divides);
      }
    }
  }

  void finish(uint32_t tree) {
    if (trees_[tree].count > kGroupSize) {
      close_groups(tree, true);
    }
    for (int64_t j = 0; !Order::kRunsInSlot && j < sizes_.width; ++j) {
      slot_of(tree, j) = element_of(running_of(tree, j));
    }
  }

  const LoopNest& nest_;
  const std::byte* source_;
  T* out_;
  Sizes sizes_;
  uint32_t* states_ = nullptr;
  Tree* trees_ = nullptr;
  Total* running_ = nullptr;
  Total* totals_ = nullptr;
  uint32_t tree_count_ = 0;
  int64_t row_count_ = 0;
};

} // namespace

void use_fixed_order(Task& task) {
  with_number(encoding_of(task.dtype), [&]<typename Number>(Number, auto) {
    using Order = std::conditional_t<
        sizeof(typename Number::Element) == 2,
        RoundOnce<Number, HardwareFloat<double, Binary64>>,
        RoundEachStep<Number>>;
    task.scratch_bytes =
        OrderedTask<Order, Number, false>(task).scratch_bytes();
    task.run = [](const Task& own) {
      own.reduction == Reduction::Divide
          ? OrderedTask<Order, Number, true>{own}()
          : OrderedTask<Order, Number, false>{own}();
    };
  });
}

} // namespace mlx_scatter64::cpu
