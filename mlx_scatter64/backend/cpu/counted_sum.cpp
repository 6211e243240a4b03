// A float32 or complex64 sum that counts its updates.
//
// A slot is *heavy* if it gets more than kMaxPlainUpdates, and it then takes
// the float64 total of those. Any other slot takes its updates one by one, and
// so has NumPy's bits. Picking updates apart would cost more than adding them
// twice. So the usual loops run on all of them, and heavy slots are
// overwritten.

#include <atomic>
#include <complex>

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/cpu/reduce.h"
#include "mlx_scatter64/backend/cpu/slot_numbers.h"
#include "mlx_scatter64/backend/cpu/suspects.h"
#include "mlx_scatter64/backend/cpu/with_totals.h"

namespace mlx_scatter64::cpu {

namespace {

// T is the type of the slots, and Total that of their totals.
template <typename T, typename Total>
class CountedSum {
 public:
  explicit CountedSum(const Sum& sum)
      : job_(sum.job),
        split_(sum.split),
        sign_(sum.spec.reduction == Reduction::Add ? 1 : -1),
        in_place_(reducer_for(sum.spec.reduction, sum.out.dtype())),
        updates_(sum.updates, sum.out.dtype()),
        out_(sum.out.data<T>()),
        slots_(sum.out.size()),
        pieces_(fixed_pieces(job_, sum.out)) {}

  void operator()() const {
    if (suits_tallies()) {
      return tally_every_slot();
    }
    Suspects suspects(job_, pieces_, slots_, updates_.data());
    suspects.buckets().empty() ? add_in_place() : tally_suspects(suspects);
  }

 private:
  // The count is a float too, so that one vector instruction adds both.
  struct Tally {
    Total total = -Total{};
    double count = 0;
  };

  struct Into {
    Total operator()(Total total, T update) const {
      return total + Total(update);
    }

    Tally operator()(Tally tally, T update) const {
      return {tally.total + Total(update), tally.count + 1};
    }
  };

  // The totals and the exact counts of some rows, by the rows' numbers.
  struct Rows {
    SlotNumbers numbers;
    std::vector<int64_t> counts;
    std::vector<Total> totals;
    bool has_every_row = true;

    int64_t number_of(int64_t slot, int64_t width) {
      auto number = numbers.find_or_add(slot);
      if (number == std::ssize(counts)) {
        counts.push_back(0);
        totals.resize(totals.size() + width, -Total{});
      }
      return number;
    }
  };

  // Larger tallies pay only if a few slots get most updates, and stay cached.
  bool suits_tallies() const {
    int64_t bytes = slots_ * sizeof(Tally);
    if (job_.row().size > tuning::kTalliedRow ||
        bytes > tuning::kSkewedTalliedBytes ||
        job_.layout().update_count() / slots_ < tuning::kPrivateReuse) {
      return false;
    }
    if (bytes <= tuning::kTalliedBytes) {
      return true;
    }
    auto sample = job_.sample();
    return std::ranges::unique(sample).size() * 4 > sample.size();
  }

  T with_total(T slot, Total total) const {
    return T(Total(slot) + sign_ * total);
  }

  void reduce(const Reducer& loops, const Job& job, SlotRange range, void* into)
      const {
    updates_.read(job, range, [&](auto& part, auto* data) {
      loops.reduce(part, range, data, bytes_of(into));
    });
  }

  void add_in_place() const {
    split_.for_each_share(job_, [&](auto& share, auto range) {
      reduce(in_place_, share, range, out_);
    });
  }

  // For a small result. One thread adds the updates in order, into a copy,
  // while the others tally. It gives up once every slot is known to be heavy.
  void tally_every_slot() const {
    auto copies = std::min(
        pieces_.pieces, most_fixed_copies(job_, slots_, sizeof(Tally)));
    int64_t pitch = slots_ + tuning::kPageBytes / sizeof(Tally);
    Scratch<Tally> tallies(copies * pitch);
    Scratch<T> in_order(slots_);
    std::atomic<int64_t> least_count = 0;
    auto tally = [&](int64_t copy) {
      std::span own(tallies.data() + copy * pitch, slots_);
      std::ranges::fill(own, Tally{});
      auto piece = job_.slice(pieces_.dimension, copy, copies);
      reduce(reducer_of<Into, Tally, T>(), piece, {}, own.data());
      least_count += std::ranges::min(own, {}, &Tally::count).count;
    };
    auto add_in_order = [&] {
      std::copy_n(out_, slots_, in_order.data());
      auto parts = std::min(job_.layout().dims[0].size, tuning::kOrderedParts);
      for (int64_t n = 0; n < parts && least_count <= kMaxPlainUpdates; ++n) {
        reduce(in_place_, job_.slice(0, n, parts), {}, in_order.data());
      }
    };
    // The longest task goes first, unless it would then run for nothing.
    int threads = std::min<int>(pieces_.threads, copies + 1);
    int64_t ordered = threads > 1 ? 0 : copies;
    parallel_for(copies + 1, threads, [&](int64_t task, int) {
      task == ordered ? add_in_order() : tally(task - (task > ordered));
    });
    auto steps = copies * sizeof(Tally) * tuning::kStepsPerByte;
    parallel_each(slots_, steps, [&](int64_t slot) {
      Tally all;
      for (int64_t copy = 0; copy < copies; ++copy) {
        all.total += tallies.data()[copy * pitch + slot].total;
        all.count += tallies.data()[copy * pitch + slot].count;
      }
      out_[slot] = all.count > kMaxPlainUpdates
          ? with_total(out_[slot], all.total)
          : in_order.data()[slot];
    });
  }

  void tally_suspects(const Suspects& suspects) const {
    std::vector<Rows> pieces(pieces_.pieces);
    auto tally = [&](int64_t n) {
      auto piece = job_.slice(pieces_.dimension, n, pieces.size());
      if (job_.row().size == 1) {
        return tally_slots(suspects, piece, pieces[n]);
      }
      updates_.read(piece, {}, [&](auto& part, auto* data) {
        tally_rows(suspects, part, data, pieces[n]);
      });
    };
    // If the heavy slots are known, their values can be put back afterwards.
    // One thread can then add in place while the others tally.
    bool overlaps = suspects.is_exact() && split_.strategy == Strategy::Serial;
    auto known = std::span(suspects.buckets())
                     .first(overlaps ? suspects.buckets().size() : 0);
    std::vector<T> values;
    for (auto slot : known) {
      values.push_back(out_[slot]);
    }
    parallel_for(
        pieces.size() + overlaps, pieces_.threads, [&](int64_t n, int) {
          n < overlaps ? add_in_place() : tally(n - overlaps);
        });
    for (auto value = values.begin(); auto slot : known) {
      out_[slot] = *value++;
    }

    auto& all = pieces[0];
    for (auto& piece : std::span(pieces).subspan(1)) {
      merge(std::exchange(piece, {}), all);
    }
    // The results are worked out before the loops change the slots.
    for_each_heavy_slot(
        all, [&](T& slot, Total& total) { total = with_total(slot, total); });
    if (!overlaps &&
        (!all.has_every_row ||
         std::ranges::min(all.counts) <= kMaxPlainUpdates)) {
      add_in_place();
    }
    for_each_heavy_slot(all, [](T& slot, Total& result) { slot = T(result); });
  }

  // For rows of one slot. Each suspect has a tally, which needs no search. It
  // belongs to the first slot to reach it, which is usually the heavy one.
  void tally_slots(const Suspects& suspects, const Job& piece, Rows& rows)
      const {
    // The first has no owner, and takes all other updates.
    std::vector<int64_t> owners(suspects.buckets().size() + 1, kDropped);
    std::vector<Tally> tallies(owners.size());
    if (suspects.is_exact()) {
      std::ranges::copy(suspects.buckets(), owners.begin() + 1);
    }
    auto add_to_rows = [&](int64_t slot, Tally tally) {
      auto number = rows.number_of(slot, 1);
      rows.counts[number] += tally.count;
      rows.totals[number] += tally.total;
    };
    auto divert_others =
        [&](const Block& block, Strided<T> updates, uint32_t* numbers) {
          uint32_t others[tuning::kBlock], count = 0;
          for (int64_t i = 0; i < block.count; ++i) {
            others[count] = i;
            count += (numbers[i] != 0) & (owners[numbers[i]] != block.slots[i]);
          }
          for (auto i : std::span(others, count)) {
            auto& owner = owners[numbers[i]];
            owner = owner == kDropped ? block.slots[i] : owner;
            if (owner != block.slots[i]) {
              add_to_rows(block.slots[i], Into{}(Tally{}, updates[i]));
              numbers[i] = 0;
            }
          }
        };
    updates_.read(piece, {}, [&](auto& part, auto* data) {
      part.for_each_block([&](const Block& block) {
        Strided<T> updates(data, block.at.update, part.dim().update_stride);
        uint32_t numbers[tuning::kBlock];
        suspects.find_numbers(block, numbers);
        if (!suspects.is_exact()) {
          divert_others(block, updates, numbers);
        }
        with_any_vectors(
            [=, &numbers, count = block.count, all = tallies.data()] {
              for (int64_t i = 0; i < count; ++i) {
                all[numbers[i]] = Into{}(all[numbers[i]], updates[i]);
              }
            });
      });
    });
    rows.has_every_row = tallies[0].count == 0;
    for (size_t n = 1; n < owners.size(); ++n) {
      if (tallies[n].count > 0) {
        add_to_rows(owners[n], tallies[n]);
      }
    }
  }

  void tally_rows(
      const Suspects& suspects,
      const Job& part,
      const std::byte* data,
      Rows& rows) const {
    auto width = job_.row().size, column = part.first_column();
    auto offset = column * part.row().slot_stride;
    auto packed = part.row();
    packed.slot_stride = 1;
    part.for_each_target([&](std::span<const Target> targets) {
      Target found[TargetQueue::kCapacity];
      size_t count = 0;
      for (auto to : targets) {
        found[count] = {to.update, to.slot - offset};
        count += suspects.number_of(to.slot - offset) != 0;
      }
      rows.has_every_row &= count == targets.size();
      for (auto& to : std::span(found, count)) {
        auto number = rows.number_of(to.slot, width);
        rows.counts[number] += column == 0;
        to.slot = number * width + column;
      }
      auto* totals = rows.totals.data();
      std::span moved(found, count);
      packed.size == 1 ? reduce_slots<Into, T>(totals, data, moved, false)
                       : reduce_rows<Into, T>(totals, data, moved, packed);
    });
  }

  void merge(const Rows& piece, Rows& all) const {
    auto width = job_.row().size;
    all.has_every_row &= piece.has_every_row;
    for (int64_t from = 0; auto slot : piece.numbers.slots()) {
      auto to = all.number_of(slot, width);
      all.counts[to] += piece.counts[from];
      auto totals = adjacent(&piece.totals[from++ * width]);
      reduce_row<std::plus<>>(&all.totals[to * width], 1, totals, width);
    }
  }

  void for_each_heavy_slot(Rows& rows, auto visit) const {
    auto& row = job_.row();
    for (int64_t n = 0; n < std::ssize(rows.counts); ++n) {
      auto* first = out_ + rows.numbers.slots()[n];
      auto width = rows.counts[n] > kMaxPlainUpdates ? row.size : 0;
      for (int64_t j = 0; j < width; ++j) {
        visit(first[j * row.slot_stride], rows.totals[n * row.size + j]);
      }
    }
  }

  Job job_;
  Split split_;
  double sign_;
  Reducer in_place_;
  Updates updates_;
  T* out_;
  int64_t slots_;
  Split pieces_;
};

} // namespace

std::function<void()> counted_sum(const Sum& sum) {
  if (sum.out.dtype() == mx::float32) {
    return CountedSum<float, double>(sum);
  }
  return CountedSum<std::complex<float>, std::complex<double>>(sum);
}

} // namespace mlx_scatter64::cpu
