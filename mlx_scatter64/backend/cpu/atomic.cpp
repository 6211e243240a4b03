#include "mlx_scatter64/backend/cpu/atomic.h"

#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/functors.h"
#include "mlx_scatter64/backend/cpu/huge_pages.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/split.h"
#include "mlx_scatter64/backend/cpu/threads.h"

namespace mlx_scatter64::cpu {

namespace {

template <typename Op, typename T>
class AtomicTask {
 public:
  AtomicTask(
      Job job,
      Split split,
      const std::vector<mx::array>& inputs,
      std::vector<mx::array>& outputs,
      bool is_compare_and_swap)
      : job_(std::move(job)),
        split_(split),
        source_(inputs[kUpdates].data<std::byte>()),
        expected_(
            is_compare_and_swap ? inputs.back().data<std::byte>() : nullptr),
        out_(outputs[kResult].data<T>()),
        old_values_(outputs[kOldValues].data<T>()),
        size_(outputs[kResult].size()) {}

  void operator()() const {
    if (split_.strategy == Strategy::Privatized) {
      return run_consecutive_pieces();
    }
    split_.for_each_piece(job_, [&](auto& piece, int) { run(piece, out_); });
  }

 private:
  // Calls `visit` in order, with a negative slot for an update that is dropped.
  void for_each_update(const Job& job, const T* slots, auto visit) const {
    bool misses_cache = size_ * sizeof(T) > tuning::kPrefetchBytes;
    job.for_each_block([&](const Block& block) {
      auto& at = block.at;
      // Captured by value, so the compiler knows that no store changes them.
      auto loop = [visit,
                   starts = block.slots,
                   count = block.count,
                   slots,
                   ahead = misses_cache ? block.count - tuning::kSlotsAhead : 0,
                   first = at.position,
                   pitch = job.dim().position_stride,
                   rows =
                       Strided<T>(source_, at.update, job.dim().update_stride),
                   slot_stride = job.row().slot_stride,
                   update_stride = job.row().update_stride](auto width) {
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
      job.row().size == 1 ? loop(Constant<int64_t{1}>{}) : loop(job.row().size);
    });
  }

  void run(const Job& job, T* slots) const {
    auto with = [&](auto next) {
      for_each_update(
          job,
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
      return job_.slice(split_.dimension, number, split_.pieces);
    };
    // A page apart, so that no core prefetches another's.
    auto pitch = size_ + tuning::kPageBytes;
    auto count = (threads - 1) * pitch;
    auto memory = try_allocate(count * (sizeof(T) + 1));
    if (!memory) {
      return run(job_, out_);
    }
    auto totals = [&](int64_t number) {
      return memory->template data<T>() + (number - 1) * pitch;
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

  void total(const Job& job, T* totals, bool* has_total) const {
    std::fill_n(has_total, size_, false);
    for_each_update(job, totals, [=](int64_t slot, int64_t, T update) {
      if (slot >= 0) {
        totals[slot] = has_total[slot] ? Op{}(totals[slot], update) : update;
        has_total[slot] = true;
      }
    });
  }

  Job job_;
  Split split_;
  const std::byte* source_;
  const std::byte* expected_;
  T* out_;
  T* old_values_;
  int64_t size_;
};

} // namespace

void run_atomics(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs,
    Layout layout,
    const CallSpec& spec,
    StrategyRequest request) {
  auto& out = outputs[kResult];
  auto& old_values = outputs[kOldValues];
  old_values.set_data(allocate(old_values.nbytes()));
  advise_huge_pages(old_values.data<void>(), old_values.nbytes());
  Job job(numbered_layout(std::move(layout)), inputs);
  auto split = split_scatter(job, out, spec, request);
  bool is_signed = encoding_of(out.dtype()) == Encoding::Signed;
  with_integer_functor(spec.reduction, is_signed, [&]<typename Op>(Op) {
    auto run = [&]<typename T>(T) {
      AtomicTask<Op, T> task(
          job, split, inputs, outputs, spec.is_compare_and_swap());
      dispatch(stream, inputs, out, std::move(task));
    };
    out.itemsize() == 4 ? run(uint32_t{}) : run(uint64_t{});
  });
}

} // namespace mlx_scatter64::cpu
