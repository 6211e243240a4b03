// CallKind::IntegerMean.

#include "mlx_scatter64/backend/cpu/reduce.h"
#include "mlx_scatter64/backend/cpu/with_totals.h"

namespace mlx_scatter64::cpu {

namespace {

// A slot's count of updates times 2^96, plus their sum. Each is added as its
// distance from T's least value. A slot gets fewer than 2^32 updates, so the
// sum never reaches the count.
using Tally = unsigned __int128;
constexpr int kSumBits = 96;

template <typename T>
constexpr T kLeast = std::numeric_limits<T>::min();

template <typename T>
struct IntoTally {
  Tally operator()(Tally tally, uint64_t update) const {
    return tally + (Tally{1} << kSumBits | (update ^ kLeast<T>));
  }
};

template <typename T>
T mean_of(T start, Tally tally, bool counts_start) {
  int64_t count = tally >> kSumBits, terms = count + counts_start;
  __int128 sum = tally & ((Tally{1} << kSumBits) - 1);
  sum += start + __int128{count} * kLeast<T>;
  // Division rounds toward zero.
  return terms <= 1 ? sum : (sum < 0 ? sum - (terms - 1) : sum) / terms;
}

template <typename T>
struct Tallies {
  using Total = Tally;

  void start(int64_t, Tally* tallies, int64_t count) const {
    std::fill_n(tallies, count, 0);
  }

  void finish(int64_t first, const Tally* tallies, int64_t count) const {
    for (auto& slot : std::span(means + first, count)) {
      slot = mean_of(slot, *tallies++, counts_start);
    }
  }

  T* means;
  bool counts_start;
};

template <typename T>
std::function<void()> task_for(const Sum& sum) {
  return WithTotals(
      sum,
      Tallies<T>{sum.out.data<T>(), sum.spec.options.include_self},
      {reducer_of<IntoTally<T>, Tally, uint64_t>()});
}

} // namespace

std::function<void()> integer_mean(const Sum& sum) {
  return sum.out.dtype() == mx::int64 ? task_for<int64_t>(sum)
                                      : task_for<uint64_t>(sum);
}

} // namespace mlx_scatter64::cpu
