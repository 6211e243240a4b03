// Sums and means with the totals of kernels/shared/fixed_point.h. The two
// passes and the rounding are those of
// kernels/scatter/engines/fixed_point.metal.

#include <array>

#include "kernels/shared/fixed_point.h"
#include "mlx_scatter64/backend/cpu/indexing/floats.h"
#include "mlx_scatter64/backend/cpu/sums/with_totals.h"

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

  explicit FixedPointTotals(const Task& task)
      : out(reinterpret_cast<Slot*>(task.out)), divisors(task.divisors) {}

  template <bool negates>
  static std::vector<Reducer> signed_passes() {
    return {
        scalar_reducer<FindLevel<negates>, Total, Slot>(),
        scalar_reducer<Add<negates>, Total, Slot>()};
  }

  static std::vector<Reducer> passes(const Task& task) {
    return task.reduction == Reduction::Add ? signed_passes<false>()
                                            : signed_passes<true>();
  }

  static void add_in_place(const Task& task) {
    auto loops = task.reduction == Reduction::Add
        ? scalar_reducer<AddInPlace<false>, Slot, Slot>()
        : scalar_reducer<AddInPlace<true>, Slot, Slot>();
    task.split.for_each_share(task.nest, [&](auto& share, auto range) {
      task.reduce(loops, share, range, task.out);
    });
  }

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

template <typename Float, typename Real, size_t kParts = 1>
void use(Task& task, bool has_single_updates) {
  using Kind = FixedPointTotals<Float, Real, kParts>;
  WithTotals<Kind>::use(task);
  if (has_single_updates) {
    task.run = Kind::add_in_place;
    task.scratch_bytes = {};
  }
}

} // namespace

void use_fixed_point_sum(Task& task, bool has_single_updates) {
  auto for_dtype = task.dtype == mx::float16 ? use<mx::float16_t, Binary16>
      : task.dtype == mx::bfloat16           ? use<mx::bfloat16_t, ::BFloat16>
      : task.dtype == mx::float32            ? use<float, Binary32>
      : task.dtype == mx::float64            ? use<double, Binary64>
                                             : use<float, Binary32, 2>;
  for_dtype(task, has_single_updates);
}

} // namespace mlx_scatter64::cpu
