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
    // A heavy slot's result is its value before the call plus its total, and
    // adding in place overwrites that value. So one thread may add while the
    // others count only if the slots are copied first.
    auto copy =
        suits_a_copy() ? try_allocate(slots_ * sizeof(T)) : std::nullopt;
    auto* before = copy ? copy_slots(copy->template data<T>()) : out_;
    std::function<void()> meanwhile;
    if (copy) {
      meanwhile = [this] { add_in_place(); };
    }
    auto rows = tally({job_, pieces_, slots_, updates_.data(), meanwhile});
    for_each_heavy_slot(rows, [&](int64_t slot, Total& total) {
      total = with_total(before[slot], total);
    });
    if (!copy && rows.may_leave_light_slots()) {
      add_in_place();
    }
    for_each_heavy_slot(
        rows, [&](int64_t slot, Total& result) { out_[slot] = T(result); });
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

    bool may_leave_light_slots() const {
      return !has_every_row || std::ranges::any_of(counts, [](auto count) {
        return count <= kMaxPlainUpdates;
      });
    }
  };

  // Larger tallies pay only if a few slots get most updates, and stay cached.
  bool suits_tallies() const {
    int64_t bytes = slots_ * sizeof(Tally);
    int64_t reuse = job_.layout().update_count() / slots_;
    if (job_.row().size > tuning::kTalliedRow ||
        bytes > tuning::kSkewedTalliedBytes ||
        reuse < tuning::kSkewedTalliedReuse) {
      return false;
    }
    if (bytes <= tuning::kTalliedBytes && reuse >= tuning::kTalliedReuse) {
      return true;
    }
    auto sample = job_.sample();
    return std::ranges::unique(sample).size() * 4 > sample.size();
  }

  bool suits_a_copy() const {
    return split_.strategy == Strategy::Serial && pieces_.threads > 1 &&
        slots_ * int64_t{sizeof(T)} <= tuning::kCopiedBytes &&
        slots_ <= job_.layout().update_count() * tuning::kCopiedSlotsPerUpdate;
  }

  T* copy_slots(T* copy) const {
    advise_huge_pages(copy, slots_ * sizeof(T));
    auto steps = sizeof(T) * tuning::kStepsPerByte;
    parallel_ranges(slots_, steps, [&](int64_t begin, int64_t end) {
      std::copy(out_ + begin, out_ + end, copy + begin);
    });
    return copy;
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
    auto tally_piece = [&](int64_t copy) {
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
      task == ordered ? add_in_order() : tally_piece(task - (task > ordered));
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

  Rows tally(const Suspects& suspects) const {
    if (suspects.buckets().empty()) {
      return {.has_every_row = false};
    }
    std::vector<Rows> pieces(pieces_.pieces);
    parallel_for(pieces.size(), pieces_.threads, [&](int64_t n, int) {
      auto piece = job_.slice(pieces_.dimension, n, pieces.size());
      if (job_.row().size == 1) {
        return tally_slots(suspects, piece, pieces[n]);
      }
      updates_.read(piece, {}, [&](auto& part, auto* data) {
        tally_rows(suspects, part, data, pieces[n]);
      });
    });
    for (auto& piece : std::span(pieces).subspan(1)) {
      merge(std::exchange(piece, {}), pieces[0]);
    }
    return std::move(pieces[0]);
  }

  // For rows of one slot. Each suspect has a tally, which needs no search. It
  // belongs to the first slot to reach it, which is usually the heavy one.
  void tally_slots(const Suspects& suspects, const Job& piece, Rows& rows)
      const {
    // The first has no owner, and takes all other updates.
    std::vector<int64_t> owners(suspects.buckets().size() + 1, kDropped);
    std::vector<Tally> tallies(owners.size());
    auto add_to_rows = [&](int64_t slot, Tally tally) {
      auto number = rows.number_of(slot, 1);
      rows.counts[number] += tally.count;
      rows.totals[number] += tally.total;
    };
    // Tallies the steps from `i` on. It stops at a suspect whose tally has no
    // owner yet, or belongs to another slot, and returns that step's place.
    auto tally_owned = [all = tallies.data(),
                        owners = owners.data(),
                        numbers = suspects.numbers()](
                           const Block& block,
                           const uint32_t* buckets,
                           Strided<T> updates,
                           int64_t i) {
      return with_any_vectors([=, slots = block.slots, end = block.count] {
        auto at = i;
        for (; at < end; ++at) {
          auto number = numbers(buckets[at]);
          // This is `number != 0 && owners[number] != slots[at]` as one branch.
          // The whole is rarely true, but its first half is unpredictable.
          if (uint64_t(owners[number] ^ slots[at]) & -uint64_t{number != 0}) {
            break;
          }
          all[number] = Into{}(all[number], updates[at]);
        }
        return at;
      });
    };
    updates_.read(piece, {}, [&](auto& part, auto* data) {
      part.for_each_block([&](const Block& block) {
        Strided<T> updates(data, block.at.update, part.dim().update_stride);
        uint32_t buckets[tuning::kBlock];
        suspects.find_buckets(block, buckets);
        for (int64_t i = 0;
             (i = tally_owned(block, buckets, updates, i)) < block.count;) {
          auto& owner = owners[suspects.numbers()(buckets[i])];
          if (owner == kDropped) {
            owner = block.slots[i];
          } else {
            add_to_rows(block.slots[i], Into{}(Tally{}, updates[i]));
            ++i;
          }
        }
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
        count += suspects.contains(to.slot - offset);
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
      auto first = rows.numbers.slots()[n];
      auto width = rows.counts[n] > kMaxPlainUpdates ? row.size : 0;
      for (int64_t j = 0; j < width; ++j) {
        visit(first + j * row.slot_stride, rows.totals[n * row.size + j]);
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
