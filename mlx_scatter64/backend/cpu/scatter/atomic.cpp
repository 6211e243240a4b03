// The task of Atomic.

#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

using namespace cpu;

namespace {

template <typename Op, typename T>
class AtomicTask {
 public:
  explicit AtomicTask(const Task& task)
      : nest_(task.nest),
        split_(task.split),
        source_(task.updates.data()),
        expected_(task.expected),
        out_(reinterpret_cast<T*>(task.out)),
        old_values_(reinterpret_cast<T*>(task.old_values)),
        size_(task.slots) {}

  void operator()() const {
    if (split_.strategy == Strategy::Privatized) {
      return run_consecutive_pieces();
    }
    split_.for_each_piece(nest_, [&](auto& piece, int) { run(piece, out_); });
  }

 private:
  // Calls `visit` in order, with a negative slot for an update that is dropped.
  void for_each_update(const LoopNest& nest, const T* slots, auto visit) const {
    bool misses_cache = size_ * sizeof(T) > tuning::kPrefetchBytes;
    nest.for_each_block([&](const Block& block) {
      auto& at = block.at;
      // Captured by value, so the compiler knows that no store changes them.
      auto loop = [visit,
                   starts = block.slots,
                   count = block.count,
                   slots,
                   ahead = misses_cache ? block.count - tuning::kSlotsAhead : 0,
                   first = at.position,
                   pitch = nest.dim().position_stride,
                   rows =
                       Strided<T>(source_, at.update, nest.dim().update_stride),
                   slot_stride = nest.row().slot_stride,
                   update_stride = nest.row().update_stride](auto width) {
        for (int64_t i = 0; i < count; ++i) {
          if (i < ahead) {
            prefetch<T, true>(slots, starts[i + tuning::kSlotsAhead]);
          }
          Strided<T> row(rows.from(i).data, 0, update_stride);
          int64_t start = starts[i];
          for (int64_t j = 0; j < width; ++j) {
            auto slot = start == kDropped ? start : start + j * slot_stride;
            visit(slot, first + i * pitch + j, row[j]);
          }
        }
      };
      nest.row().size == 1 ? loop(Constant<int64_t{1}>{})
                           : loop(nest.row().size);
    });
  }

  void run(const LoopNest& nest, T* slots) const {
    auto with = [&](auto next) {
      for_each_update(
          nest,
          slots,
          [=, old_values = old_values_](int64_t slot, int64_t at, T update) {
            T held = 0;
            if (slot >= 0) {
              held = slots[slot];
              slots[slot] = next(held, update, at);
            }
            old_values[at] = held;
          });
    };
    if constexpr (std::is_same_v<Op, Replace>) {
      if (expected_) {
        return with([expected = Strided<T>(expected_, 0, 1)](
                        T held, T update, int64_t at) {
          return held == expected[at] ? update : held;
        });
      }
    }
    with([](T held, T update, int64_t) { return Op{}(held, update); });
  }

  // A parallel prefix scan. While the first piece runs, other threads only
  // total the middle pieces. The totals give each later piece the slots that it
  // starts from, and then those pieces all run at once.
  void run_consecutive_pieces() const {
    int threads = split_.threads;
    auto piece = [&](int64_t number) {
      return nest_.slice(split_.dimension, number, split_.pieces);
    };
    // A page apart, so that no core prefetches another's.
    auto pitch = size_ + tuning::kPageBytes;
    auto count = (threads - 1) * pitch;
    auto memory = if_memory_allows<Scratch<T>>(count + count / sizeof(T) + 1);
    if (!memory) {
      return run(nest_, out_);
    }
    auto totals = [&](int64_t number) {
      return memory->data() + (number - 1) * pitch;
    };
    // An exchange has no identity to start a total with.
    auto has_total = [&](int64_t number) {
      return reinterpret_cast<bool*>(totals(threads)) + (number - 1) * pitch;
    };

    parallel_for(threads, threads, [&](int64_t number, int) {
      number == 0 ? run(piece(0), out_)
                  : total(piece(number), totals(number), has_total(number));
    });
    for (int number = 1; number < threads; ++number) {
      T* slots = totals(number);
      const bool* has = has_total(number);
      for (int64_t slot = 0; slot < size_; ++slot) {
        T start = out_[slot];
        out_[slot] = has[slot] ? Op{}(start, slots[slot]) : start;
        slots[slot] = start;
      }
    }
    parallel_for(threads, threads, [&](int64_t before, int) {
      run(piece(before + 1), before + 1 < threads ? totals(before + 1) : out_);
    });
  }

  void total(const LoopNest& nest, T* totals, bool* has_total) const {
    std::fill_n(has_total, size_, false);
    for_each_update(nest, totals, [=](int64_t slot, int64_t, T update) {
      if (slot >= 0) {
        totals[slot] = has_total[slot] ? Op{}(totals[slot], update) : update;
        has_total[slot] = true;
      }
    });
  }

  const LoopNest& nest_;
  Split split_;
  const std::byte* source_;
  const std::byte* expected_;
  T* out_;
  T* old_values_;
  int64_t size_;
};

} // namespace

Task Atomic::cpu_task(const Arrays& inputs, Layout layout) const {
  Task task(
      {numbered_layout(std::move(layout)), inputs},
      spec_,
      inputs[kOperand],
      inputs[kUpdates]);
  bool compares = inputs.size() > spec_.first_extra_input();
  task.expected = compares ? data_of(inputs.back()) : nullptr;
  task.split = task.splitter().for_atomics(!compares);
  bool is_signed = encoding_of(task.dtype) == Encoding::Signed;
  with_integer_functor(task.reduction, is_signed, [&]<typename Op>(Op) {
    task.run = [](const Task& own) {
      own.dtype.size() == 4 ? AtomicTask<Op, uint32_t>{own}()
                            : AtomicTask<Op, uint64_t>{own}();
    };
  });
  return task;
}

} // namespace mlx_scatter64
