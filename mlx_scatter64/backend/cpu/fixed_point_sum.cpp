// Sums and means with the totals of kernels/shared/fixed_point.h. The two
// passes and the rounding are those of kernels/engines/fixed_point.metal.

#include <array>

#include "kernels/shared/fixed_point.h"
#include "mlx_scatter64/backend/cpu/floats.h"
#include "mlx_scatter64/backend/cpu/with_totals.h"

namespace mlx_scatter64::cpu {

namespace {

// With no vector loops, which would gain nothing on arithmetic this long.
template <typename Op, typename T, typename U>
Reducer scalar_reducer() {
  auto loop = [](std::byte* bytes,
                 const std::byte* source,
                 std::span<const Target> targets,
                 const Dim& row,
                 bool) {
    auto* out = reinterpret_cast<T*>(bytes);
    auto fetch = [&](int64_t i) { prefetch<T, true>(out, targets[i].slot); };
    auto apply = [&, size = row.size, stride = row.slot_stride](int64_t i) {
      Strided<U> updates(source, targets[i].update, row.update_stride);
      auto* slots = out + targets[i].slot;
      for (int64_t j = 0; j < size; ++j) {
        Op{}(slots[j * stride], updates[j]);
      }
    };
    pipeline_rows(targets.size(), tuning::kMostRowsAhead, fetch, apply);
  };
  return {
      .slot_bytes = sizeof(T),
      .update_bytes = sizeof(U),
      .reduce_targets = loop};
}

// A slot has kParts numbers, each of the type Float and the format Real.
template <typename Float, typename Real, size_t kParts>
struct FixedPointTotals {
  static constexpr bool kIsDouble = sizeof(Float) == sizeof(double);
  using Scale = std::conditional_t<kIsDouble, FixedPoint64, FixedPoint32>;
  using Format = std::conditional_t<kIsDouble, Binary64, Binary32>;
  using Native = std::conditional_t<kIsDouble, double, float>;
  using Number = HardwareFloat<Float, Real>;
  using Part = typename Number::Element;
  using Slot = std::array<Part, kParts>;

  struct Cell {
    typename Scale::Integer sum;
    uint16_t own_level;
    // The greatest level of the updates, so 0 if they change nothing.
    uint16_t update_level;

    uint32_t top() const {
      return std::max(own_level, update_level);
    }
  };
  using Total = std::array<Cell, kParts>;

  template <bool negates = false>
  static typename Scale::Bits term_of(Part part) {
    part ^= negates ? Real::sign_bit() : 0;
    return same_bits<typename Scale::Bits>(Native(same_bits<Float>(part)));
  }

  static bool is_normal(typename Scale::Bits term) {
    return Format::is_normal_field(Format::field_of(term));
  }

  template <bool negates>
  struct FindLevel {
    void operator()(Total& total, Slot update) const {
      for (size_t k = 0; k < kParts; ++k) {
        auto term = term_of<negates>(update[k]);
        uint16_t level =
            is_normal(term) ? Format::field_of(term) : Scale::level_of(term);
        total[k].update_level = std::max(total[k].update_level, level);
      }
    }
  };

  // Adds Scale::to_integer(term, top), in the CPU's own wide arithmetic.
  static void add_term(Cell& cell, typename Scale::Bits term, uint32_t top) {
    using Low = std::conditional_t<kIsDouble, __uint128_t, uint64_t>;
    constexpr uint32_t kBits = 8 * sizeof(Low);
    uint32_t distance = top - Format::field_of(term);
    if (!is_normal(term) || top >= Scale::kMinusInfinity) [[unlikely]] {
      cell.sum = cell.sum + Scale::to_integer(term, top);
      return;
    }
    Low size = Low{Format::unpacked(term).significand}
        << (kBits - 8 * sizeof(term));
    size = size >> distance % kBits & -Low{distance < kBits};
    // With no branch on the sign: -x is ~x + 1.
    Low sign = -Low{Scale::is_negative(term)}, addend = (size ^ sign) - sign,
        low;
    std::memcpy(&low, cell.sum.words, sizeof(Low));
    low += addend;
    std::memcpy(cell.sum.words, &low, sizeof(Low));
    cell.sum.words[kBits / 32] +=
        uint32_t{low < addend} - uint32_t(addend >> (kBits - 1));
  }

  template <bool negates>
  struct Add {
    void operator()(Total& total, Slot update) const {
      for (size_t k = 0; k < kParts; ++k) {
        add_term(total[k], term_of<negates>(update[k]), total[k].top());
      }
    }
  };

  // One update needs no total to be correctly rounded.
  template <bool negates>
  struct AddInPlace {
    void operator()(Slot& slot, Slot update) const {
      for (size_t k = 0; k < kParts; ++k) {
        Part term = update[k] ^ (negates ? Real::sign_bit() : 0);
        slot[k] = term == Real::sign_bit()
            ? slot[k]
            : Number::with_canonical_nans(Number::add(slot[k], term));
      }
    }
  };

  void start(int64_t first, Total* totals, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) {
      for (size_t k = 0; k < kParts; ++k) {
        uint16_t level = Scale::level_of(term_of(out[first + i][k]));
        totals[i][k] = {.own_level = level};
      }
    }
  }

  void finish(int64_t first, const Total* totals, int64_t count) const {
    // In a mean even -0 changes its slot, as it adds to the count.
    auto round = [&](int64_t at, int64_t size, uint64_t divisor) {
      for (auto i = at; i < at + size; ++i) {
        for (size_t k = 0; k < kParts; ++k) {
          auto cell = totals[i][k];
          auto& part = out[first + i][k];
          if (cell.update_level > 0 || is_counted(first + i)) {
            add_term(cell, term_of(part), cell.top());
            part =
                Scale::template to_float<Real>(cell.sum, cell.top(), divisor);
          }
        }
      }
    };
    divisors.counts ? divisors.for_each_run(first, count, round)
                    : round(0, count, 1);
  }

  bool is_counted(int64_t slot) const {
    return divisors.counts && divisors.counts[slot / divisors.slots_per_count];
  }

  Slot* out;
  Divisors divisors;
};

template <typename Kind, bool negates>
std::function<void()> task_for(const Sum& sum) {
  using Slot = typename Kind::Slot;
  using Total = typename Kind::Total;
  bool has_single_updates = sum.spec.options.promises_distinct_slots() ||
      sum.job.layout().most_updates_of_a_slot() == 1;
  if (has_single_updates && !sum.divisors.counts) {
    using Op = typename Kind::template AddInPlace<negates>;
    return [job = sum.job,
            split = sum.split,
            updates = sum.updates.data<std::byte>(),
            out = sum.out.data<std::byte>()] {
      split.for_each_share(job, [&](auto& share, auto range) {
        scalar_reducer<Op, Slot, Slot>().reduce(share, range, updates, out);
      });
    };
  }
  return WithTotals(
      sum,
      Kind{sum.out.data<Slot>(), sum.divisors},
      {scalar_reducer<
           typename Kind::template FindLevel<negates>,
           Total,
           Slot>(),
       scalar_reducer<typename Kind::template Add<negates>, Total, Slot>()});
}

template <typename Float, typename Real, size_t kParts = 1>
std::function<void()> task_of(const Sum& sum) {
  using Kind = FixedPointTotals<Float, Real, kParts>;
  return sum.spec.reduction == Reduction::Add ? task_for<Kind, false>(sum)
                                              : task_for<Kind, true>(sum);
}

} // namespace

std::function<void()> fixed_point_sum(const Sum& sum) {
  auto dtype = sum.out.dtype();
  return dtype == mx::float16 ? task_of<mx::float16_t, Binary16>(sum)
      : dtype == mx::bfloat16 ? task_of<mx::bfloat16_t, ::BFloat16>(sum)
      : dtype == mx::float32  ? task_of<float, Binary32>(sum)
      : dtype == mx::float64  ? task_of<double, Binary64>(sum)
                              : task_of<float, Binary32, 2>(sum);
}

} // namespace mlx_scatter64::cpu
