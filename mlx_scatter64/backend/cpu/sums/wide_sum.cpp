// Sums and means with totals in float64, which are rounded once.

#include <cmath>
#include <complex>

#include "mlx_scatter64/backend/cpu/indexing/floats.h"
#include "mlx_scatter64/backend/cpu/scatter/flat.h"
#include "mlx_scatter64/backend/cpu/sums/with_totals.h"

namespace mlx_scatter64::cpu {

namespace {

// An inexact result gets an odd last bit. It is then never taken for a tie when
// it is rounded again, to half precision.
float rounded_to_odd(double value) {
  float nearest = value;
  auto bits = same_bits<uint32_t>(nearest);
  bits -= std::abs(double{nearest}) > std::abs(value);
  return same_bits<float>(bits | (double{nearest} != value));
}

// T is the type of the slots.
template <typename T>
struct Float64Totals {
  static constexpr bool kIsComplex = std::is_same_v<T, std::complex<float>>;
  using Single = std::conditional_t<kIsComplex, T, float>;
  using Total = std::conditional_t<kIsComplex, std::complex<double>, double>;

  // Op is std::plus or std::minus.
  template <typename Op>
  struct Into {
    Total operator()(Total total, auto update) const {
      return Op{}(total, Total(Single(update)));
    }
  };

  // A slot with no update must keep its bits, and only a NaN could lose them.
  struct Store {
    template <typename Slot>
    Slot operator()(Slot slot, Total total) const {
      if constexpr (kIsComplex) {
        return Single(total);
      } else {
        float own(slot), sum = sizeof(T) == 2 ? rounded_to_odd(total) : total;
        // As bits, since a choice between two halves would not vectorise.
        using Bits = std::conditional_t<sizeof(Slot) == 2, uint16_t, uint32_t>;
        auto rounded = same_bits<Bits>(Slot(sum));
        return same_bits<Slot>(own == own ? rounded : same_bits<Bits>(slot));
      }
    }
  };

  struct AddAndStore {
    auto operator()(auto slot, Total total) const {
      return Store{}(slot, Total(Single(slot)) + total);
    }
  };

  explicit Float64Totals(const Task& task)
      : out(reinterpret_cast<T*>(task.out)), divisors(task.divisors) {}

  // The two wider dtypes come here only for a mean.
  static std::vector<Reducer> passes(const Task& task) {
    if constexpr (sizeof(T) == 2) {
      if (task.reduction == Reduction::Subtract) {
        return {reducer_of<Into<std::minus<>>, Total, T>()};
      }
    }
    return {reducer_of<Into<std::plus<>>, Total, T>()};
  }

  // A total starts as -0, since adding that changes nothing.
  void start(int64_t first, Total* totals, int64_t count) const {
    prefetch<T, true>(out, first);
    count == 1 ? void(*totals = -Total{})
               : fill_elements(totals, count, -Total{});
  }

  void finish(int64_t first, Total* totals, int64_t count) const {
    auto* slots = out + first;
    if (divisors.counts) {
      reduce_row<Into<std::plus<>>>(totals, 1, adjacent(slots), count);
      with_any_vectors([=, divisors = divisors] {
        divisors.for_each_run(first, count, [=](auto at, auto size, double n) {
          for (auto& total : std::span(totals + at, size)) {
            total /= n;
          }
        });
      });
      reduce_row<Store>(slots, 1, adjacent(totals), count);
    } else if (count == 1) {
      *slots = AddAndStore{}(*slots, *totals);
    } else {
      reduce_row<AddAndStore>(slots, 1, adjacent(totals), count);
    }
  }

  T* out;
  Divisors divisors;
};

template <typename T>
constexpr auto use = WithTotals<Float64Totals<T>>::use;

} // namespace

void use_wide_sum(Task& task) {
  task.dtype == mx::float16        ? use<mx::float16_t>(task)
      : task.dtype == mx::bfloat16 ? use<mx::bfloat16_t>(task)
      : task.dtype == mx::float32  ? use<float>(task)
                                   : use<std::complex<float>>(task);
}

} // namespace mlx_scatter64::cpu
