// The task of IntegerMean.

#include "mlx_scatter64/backend/cpu/scatter/flat.h"
#include "mlx_scatter64/backend/cpu/sums/with_totals.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

using namespace cpu;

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

  explicit Tallies(const Task& task)
      : means(reinterpret_cast<T*>(task.out)),
        counts_start(task.divisors.counts_operand) {}

  static std::vector<Reducer> passes(const Task&) {
    return {reducer_of<IntoTally<T>, Tally, uint64_t>()};
  }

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

} // namespace

bool IntegerMean::use_fallback(const Call& call) {
  return call.s.device != mx::Device::cpu ||
      call.inputs[kOperand].itemsize() != 8 || call.spec.mask_count > 0;
}

Task IntegerMean::cpu_task(const Arrays& inputs, Layout layout) const {
  Task task(
      scatter_nest(std::move(layout), inputs, spec_),
      spec_,
      inputs[kOperand],
      inputs[kUpdates]);
  task.divisors.counts_operand = spec_.options.include_self;
  task.dtype == mx::int64 ? WithTotals<Tallies<int64_t>>::use(task)
                          : WithTotals<Tallies<uint64_t>>::use(task);
  return task;
}

} // namespace mlx_scatter64
