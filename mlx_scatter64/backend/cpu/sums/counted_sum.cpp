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
#include "mlx_scatter64/backend/cpu/indexing/private_copies.h"
#include "mlx_scatter64/backend/cpu/scatter/flat.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"
#include "mlx_scatter64/backend/cpu/sums/candidates.h"
#include "mlx_scatter64/backend/cpu/sums/slot_numbers.h"

namespace mlx_scatter64::cpu {

namespace {

// T is the type of the slots, and Total that of their totals.
template <typename T, typename Total>
class CountedSum {
 public:
  explicit CountedSum(const Task& task)
      : task_(task),
        nest_(task.nest),
        sign_(task.reduction == Reduction::Add ? 1 : -1),
        in_place_(reducer_for(task.reduction, task.dtype)),
        out_(reinterpret_cast<T*>(task.out)),
        slots_(task.slots),
        splitter_(nest_, slots_, sizeof(T)),
        pieces_(splitter_.fixed_pieces()) {}

  void operator()() const {
    if (suits_tallies()) {
      return tally_every_slot();
    }
    // A heavy slot's result is its value before the call plus its total, and
    // adding in place overwrites that value. So one thread may add while the
    // others count only if the slots are copied first.
    auto copy =
        suits_a_copy() ? if_memory_allows<Scratch<T>>(slots_) : std::nullopt;
    auto* before = copy ? copy_slots(copy->data()) : out_;
    std::function<void()> meanwhile;
    if (copy) {
      meanwhile = [this] { add_in_place(); };
    }
    auto rows =
        tally({nest_, pieces_, slots_, task_.updates.data(), meanwhile});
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

    Tally operator+(Tally other) const {
      return {total + other.total, count + other.count};
    }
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
    int64_t reuse = nest_.layout().update_count() / slots_;
    if (nest_.row().size > tuning::kTalliedRow ||
        bytes > tuning::kSkewedTalliedBytes ||
        reuse < tuning::kSkewedTalliedReuse) {
      return false;
    }
    if (bytes <= tuning::kTalliedBytes && reuse >= tuning::kTalliedReuse) {
      return true;
    }
    auto sample = nest_.sample();
    return std::ranges::unique(sample).size() * 4 > sample.size();
  }

  bool suits_a_copy() const {
    return task_.split.strategy == Strategy::Serial &&
        std::min<int64_t>(pieces_.threads, pieces_.pieces) > 1 &&
        slots_ * int64_t{sizeof(T)} <= tuning::kCopiedBytes &&
        slots_ <= nest_.layout().update_count() * tuning::kCopiedSlotsPerUpdate;
  }

  T* copy_slots(T* copy) const {
    auto steps = sizeof(T) * tuning::kStepsPerByte;
    parallel_ranges(slots_, steps, [&](int64_t begin, int64_t end) {
      std::copy(out_ + begin, out_ + end, copy + begin);
    });
    return copy;
  }

  T with_total(T slot, Total total) const {
    return T(Total(slot) + sign_ * total);
  }

  void add_in_place() const {
    task_.split.for_each_share(nest_, [&](auto& share, auto range) {
      task_.reduce(in_place_, share, range, out_);
    });
  }

  // For a small result. One thread adds the updates in order, into a copy,
  // while the others tally. It gives up once every slot is known to be heavy.
  void tally_every_slot() const {
    PrivateCopies<Tally> tallies(splitter_.fixed_copies(sizeof(Tally)), slots_);
    Scratch<T> in_order(slots_);
    std::atomic<int64_t> least_count = 0;
    auto tally_piece = [&](const LoopNest& piece, Tally* own) {
      task_.reduce(reducer_of<Into, Tally, T>(), piece, {}, own);
      least_count +=
          std::ranges::min(std::span(own, slots_), {}, &Tally::count).count;
    };
    auto add_in_order = [&] {
      std::copy_n(out_, slots_, in_order.data());
      auto parts = std::min(nest_.layout().dims[0].size, tuning::kOrderedParts);
      for (int64_t n = 0; n < parts && least_count <= kMaxPlainUpdates; ++n) {
        task_.reduce(in_place_, nest_.slice(0, n, parts), {}, in_order.data());
      }
    };
    tallies.reduce(
        nest_,
        [&](Tally* own) { std::fill_n(own, slots_, Tally{}); },
        tally_piece,
        add_in_order);
    tallies.merge(
        add_each<Tally>, [&](int64_t first, const Tally* all, int64_t count) {
          for (auto slot = first; slot < first + count; ++slot, ++all) {
            out_[slot] = all->count > kMaxPlainUpdates
                ? with_total(out_[slot], all->total)
                : in_order.data()[slot];
          }
        });
  }

  Rows tally(const Candidates& candidates) const {
    if (candidates.buckets().empty()) {
      return {.has_every_row = false};
    }
    std::vector<Rows> pieces(pieces_.pieces);
    pieces_.for_each_piece(nest_, [&](const LoopNest& piece, int n) {
      if (nest_.row().size == 1) {
        return tally_slots(candidates, piece, pieces[n]);
      }
      task_.updates.read(piece, {}, [&](auto& part, auto* data) {
        tally_rows(candidates, part, data, pieces[n]);
      });
    });
    for (auto& piece : std::span(pieces).subspan(1)) {
      merge(std::exchange(piece, {}), pieces[0]);
    }
    return std::move(pieces[0]);
  }

  // For rows of one slot. Each candidate has a tally, which needs no search. It
  // belongs to the first slot to reach it, which is usually the heavy one.
  void tally_slots(
      const Candidates& candidates,
      const LoopNest& piece,
      Rows& rows) const {
    // The first has no owner, and takes all other updates.
    std::vector<int64_t> owners(candidates.buckets().size() + 1, kDropped);
    std::vector<Tally> tallies(owners.size());
    auto add_to_rows = [&](int64_t slot, Tally tally) {
      auto number = rows.number_of(slot, 1);
      rows.counts[number] += tally.count;
      rows.totals[number] += tally.total;
    };
    // Tallies the steps from `i` on. It stops at a candidate whose tally has no
    // owner yet, or belongs to another slot, and returns that step's place.
    auto tally_owned = [all = tallies.data(),
                        owners = owners.data(),
                        numbers = candidates.numbers()](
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
    task_.updates.read(piece, {}, [&](auto& part, auto* data) {
      part.for_each_block([&](const Block& block) {
        Strided<T> updates(data, block.at.update, part.dim().update_stride);
        uint32_t buckets[tuning::kBlock];
        candidates.find_buckets(block, buckets);
        for (int64_t i = 0;
             (i = tally_owned(block, buckets, updates, i)) < block.count;) {
          auto& owner = owners[candidates.numbers()(buckets[i])];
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
      const Candidates& candidates,
      const LoopNest& part,
      const std::byte* data,
      Rows& rows) const {
    auto width = nest_.row().size, column = part.first_column();
    auto offset = column * part.row().slot_stride;
    auto packed = part.row();
    packed.slot_stride = 1;
    part.for_each_target([&](std::span<const Target> targets) {
      Target found[TargetQueue::kCapacity];
      size_t count = 0;
      for (auto to : targets) {
        found[count] = {to.update, to.slot - offset};
        count += candidates.contains(to.slot - offset);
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
    auto width = nest_.row().size;
    all.has_every_row &= piece.has_every_row;
    for (int64_t from = 0; auto slot : piece.numbers.slots()) {
      auto to = all.number_of(slot, width);
      all.counts[to] += piece.counts[from];
      add_each(&all.totals[to * width], &piece.totals[from++ * width], width);
    }
  }

  void for_each_heavy_slot(Rows& rows, auto visit) const {
    auto& row = nest_.row();
    for (int64_t n = 0; n < std::ssize(rows.counts); ++n) {
      auto first = rows.numbers.slots()[n];
      auto width = rows.counts[n] > kMaxPlainUpdates ? row.size : 0;
      for (int64_t j = 0; j < width; ++j) {
        visit(first + j * row.slot_stride, rows.totals[n * row.size + j]);
      }
    }
  }

  const Task& task_;
  const LoopNest& nest_;
  double sign_;
  Reducer in_place_;
  T* out_;
  int64_t slots_;
  Splitter splitter_;
  Split pieces_;
};

} // namespace

void use_counted_sum(Task& task) {
  task.split = task.splitter().for_scatter({});
  task.run = [](const Task& own) {
    own.dtype == mx::float32
        ? CountedSum<float, double>{own}()
        : CountedSum<std::complex<float>, std::complex<double>>{own}();
  };
}

} // namespace mlx_scatter64::cpu
