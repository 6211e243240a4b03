#include "mlx_scatter64/backend/cpu/totals.h"

#include <bit>
#include <complex>

#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/common/sums.h"
#include "mlx_scatter64/backend/cpu/bands.h"
#include "mlx_scatter64/backend/cpu/every_slot.h"
#include "mlx_scatter64/backend/cpu/floats.h"
#include "mlx_scatter64/backend/cpu/reduce.h"
#include "mlx_scatter64/backend/cpu/slot_numbers.h"
#include "mlx_scatter64/backend/cpu/spills.h"

namespace mlx_scatter64::cpu {

namespace {

// A row is *quiet* if it gets at most this many updates, which it can take in
// place and stay accurate. Otherwise it is *busy*, and needs totals.
int64_t most_if_quiet(mx::Dtype dtype) {
  return is_half(encoding_of(dtype)) ? 1 : kMaxPlainUpdates;
}

// The first slots of the rows that get more than `most` updates. Rows are
// counted by a hash, so that the counts stay in the cache. Some quiet rows
// therefore pass for busy, but no busy row is missed.
SlotNumbers busy_rows(const Job& job, uint16_t most) {
  // If the rows are many and all quiet, a count is about a quarter of `most`.
  int bits = std::bit_width(uint64_t(job.step_count() * 4 / most) | 1);
  std::vector<uint16_t> counts(size_t{1} << bits);
  auto for_each_row = [&](auto visit) {
    job.for_each_block([&](const Block& block) {
      for (auto slot : std::span(block.slots, block.count)) {
        if (slot != kDropped) {
          visit(slot, counts[hash_slot(slot, bits)]);
        }
      }
    });
  };
  for_each_row([most](auto, auto& count) { count += count <= most; });
  SlotNumbers busy;
  if (std::ranges::max(counts) > most) {
    for_each_row([&](auto slot, auto count) {
      if (count > most) {
        busy.find_or_add(slot);
      }
    });
  }
  return busy;
}

std::byte* bytes_of(void* data) {
  return static_cast<std::byte*>(data);
}

// T is the type of the slots, and Op is std::plus or std::minus.
template <typename T, typename Op>
class SumTask {
 public:
  SumTask(
      Job job,
      Split split,
      const CallSpec& spec,
      const mx::array& updates,
      mx::array& out)
      : job_(std::move(job)),
        split_(split),
        kind_(totals_for(job_, out, spec)),
        most_if_quiet_(most_if_quiet(out.dtype())),
        in_place_(reducer_for(spec.reduction, out.dtype())),
        into_totals_(reducer_of<IntoTotal, Total, T>()),
        updates_(updates, out.dtype()),
        out_(out.data<T>()),
        size_(out.size()) {}

  void operator()() const {
    if (kind_ == Totals::OfEverySlot) {
      suits_bands() ? sum_bands() : sum_every_slot();
    } else if (kind_ == Totals::OfBusyRows) {
      sum_busy_rows();
    } else if constexpr (std::is_same_v<T, Single>) {
      split_.for_each_share(job_, [&](auto& share, auto range) {
        sum_with_spills(share, range, updates_, out_);
      });
    }
  }

 private:
  static constexpr bool kIsComplex = std::is_same_v<T, std::complex<float>>;
  using Single = std::conditional_t<kIsComplex, T, float>;
  using Total = std::conditional_t<kIsComplex, std::complex<double>, double>;

  // A total starts as -0, since adding that changes nothing.
  static constexpr Total kEmpty = -Total{};

  struct IntoTotal {
    Total operator()(Total total, auto update) const {
      return Op{}(total, Total(Single(update)));
    }
  };

  // A slot with no update must keep its bits, and only a NaN could lose them.
  struct Round {
    template <typename Slot>
    Slot operator()(Slot slot, Total total) const {
      Single own(slot), sum(Total(own) + total);
      if constexpr (kIsComplex) {
        return sum;
      } else {
        // As bits, since a choice between two halves would not vectorise.
        using Bits = std::conditional_t<sizeof(Slot) == 2, uint16_t, uint32_t>;
        auto rounded = same_bits<Bits>(Slot(sum));
        return same_bits<Slot>(own == own ? rounded : same_bits<Bits>(slot));
      }
    }
  };

  void round(int64_t first, int64_t stride, const Total* totals, int64_t count)
      const {
    reduce_row<Round>(out_ + first, stride, adjacent(totals), count);
  }

  void sum_every_slot() const {
    auto finish = [this](int64_t first, const Total* totals, int64_t count) {
      round(first, 1, totals, count);
    };
    total_every_slot(
        job_, split_, updates_, into_totals_, size_, kEmpty, finish);
  }

  // Only if the rows' targets take less memory than all the totals would.
  bool suits_bands() const {
    return split_.strategy != Strategy::Privatized && !updates_.needs_cast() &&
        job_.row().size >= tuning::kCountedRow && Bands::can_take(job_) &&
        job_.step_count() * sizeof(Target) +
            split_.threads * Bands::kMostSlots * sizeof(Total) <=
        size_ * sizeof(Total);
  }

  // Gives the same bits as sum_every_slot(), with totals for a band at a time.
  void sum_bands() const {
    Bands bands(job_, size_);
    Scratch<Total> memory(split_.threads * Bands::kMostSlots);
    parallel_for(bands.count(), split_.threads, [&](int64_t band, int thread) {
      auto* totals = memory.data() + thread * Bands::kMostSlots;
      auto [first, end] = bands.slots(band);
      fill_elements(totals, end - first, kEmpty);
      into_totals_.reduce_targets(
          bytes_of(totals),
          updates_.data(),
          bands.targets(band),
          job_.row(),
          false);
      round(first, 1, totals, end - first);
    });
  }

  void sum_busy_rows() const {
    auto busy = busy_rows(job_, most_if_quiet_);
    auto& slots = busy.slots();
    if (slots.empty()) {
      return for_each_part([&](auto& part, auto range, auto* data) {
        in_place_.reduce(part, range, data, bytes_of(out_));
      });
    }
    auto& row = job_.row();
    Scratch<Total> memory(slots.size() * row.size);
    auto* totals = memory.data();
    int64_t row_bytes = row.size * sizeof(Total);
    in_parallel(split_, slots.size(), row_bytes, [&](auto begin, auto end) {
      fill_elements(
          totals + begin * row.size, (end - begin) * row.size, kEmpty);
    });
    for_each_part([&](auto& part, auto range, auto* data) {
      add_by_row(busy, totals, part, range, data);
    });
    in_parallel(split_, slots.size(), row_bytes, [&](auto begin, auto end) {
      for (auto number = begin; number < end; ++number) {
        round(
            slots[number],
            row.slot_stride,
            totals + number * row.size,
            row.size);
      }
    });
  }

  void for_each_part(auto run) const {
    split_.for_each_share(job_, [&](auto& share, auto range) {
      updates_.read(share, range, [&](auto& part, auto* data) {
        run(part, range, data);
      });
    });
  }

  // Sends the updates of each busy row to its totals, and the rest to `out_`.
  void add_by_row(
      const SlotNumbers& busy,
      Total* totals,
      const Job& part,
      SlotRange range,
      const std::byte* data) const {
    auto column = part.first_column();
    auto offset = column * part.row().slot_stride;
    auto width = job_.row().size;
    auto packed = part.row();
    packed.slot_stride = 1;
    auto add = [&](std::span<const Target> targets) {
      Target quiet[TargetQueue::kCapacity], moved[TargetQueue::kCapacity];
      size_t quiet_count = 0, moved_count = 0;
      for (auto to : targets) {
        auto number = busy.find(to.slot - offset);
        quiet[quiet_count] = to;
        moved[moved_count] = {to.update, number * width + column};
        quiet_count += number == SlotNumbers::kAbsent;
        moved_count += number != SlotNumbers::kAbsent;
      }
      in_place_.reduce_targets(
          bytes_of(out_), data, {quiet, quiet_count}, part.row(), true);
      into_totals_.reduce_targets(
          bytes_of(totals), data, {moved, moved_count}, packed, true);
    };
    part.for_each_target(add, range);
  }

  Job job_;
  Split split_;
  Totals kind_;
  uint16_t most_if_quiet_;
  Reducer in_place_;
  Reducer into_totals_;
  Updates updates_;
  T* out_;
  int64_t size_;
};

} // namespace

Totals totals_for(const Job& job, const mx::array& out, const CallSpec& spec) {
  if (spec.kind == CallKind::Mean) {
    return Totals::OfEverySlot;
  }
  auto encoding = encoding_of(out.dtype());
  auto& layout = job.layout();
  bool is_half_sum = is_half(encoding) && is_float_sum(spec, encoding) &&
      layout.most_updates_of_a_slot() > 1;
  if (spec.options.promises_distinct_slots() ||
      !(is_half_sum || exceeds_float32(spec, encoding, layout))) {
    return Totals::None;
  }
  int64_t slots = out.size();
  int64_t updates = layout.update_count();
  bool rows_are_busy = updates / slots > most_if_quiet(out.dtype());
  bool suits_private_copy = slots * tuning::kPrivateReuse <= updates &&
      slots * total_bytes(out.dtype()) <= tuning::kPrivateBytes;
  bool is_small = is_half_sum ? slots <= updates * tuning::kTotalsPerUpdate
                              : suits_private_copy;
  bool has_short_rows = job.row().size < tuning::kCountedRow;
  if (rows_are_busy || (is_small && has_short_rows)) {
    return Totals::OfEverySlot;
  }
  return has_short_rows && !is_half_sum ? Totals::OfSpills : Totals::OfBusyRows;
}

std::function<void()> sum_with_totals(
    Job job,
    Split split,
    const CallSpec& spec,
    const mx::array& updates,
    mx::array& out) {
  auto task = [&]<typename T, typename Op>(T, Op) -> std::function<void()> {
    return SumTask<T, Op>(std::move(job), split, spec, updates, out);
  };
  auto half_task = [&](auto half) {
    return spec.reduction == Reduction::Add ? task(half, std::plus{})
                                            : task(half, std::minus{});
  };
  if (is_half(encoding_of(out.dtype()))) {
    return out.dtype() == mx::float16 ? half_task(mx::float16_t{})
                                      : half_task(mx::bfloat16_t{});
  }
  return out.dtype() == mx::float32 ? task(float{}, std::plus{})
                                    : task(std::complex<float>{}, std::plus{});
}

} // namespace mlx_scatter64::cpu
