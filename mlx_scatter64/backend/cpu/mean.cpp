#include "mlx_scatter64/backend/cpu/mean.h"

#include "mlx_scatter64/backend/cpu/every_slot.h"
#include "mlx_scatter64/backend/cpu/reduce.h"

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

} // namespace

std::function<void()> mean_task(
    Job job,
    Split split,
    const CallSpec& spec,
    const mx::array& updates,
    mx::array& out) {
  auto task = [&]<typename T>(T* means) -> std::function<void()> {
    auto finish = [means, counts_start = spec.options.include_self](
                      int64_t first, const Tally* tallies, int64_t count) {
      for (auto& slot : std::span(means + first, count)) {
        slot = mean_of(slot, *tallies++, counts_start);
      }
    };
    return [=,
            job = std::move(job),
            terms = Updates(updates, out.dtype()),
            slots = out.size()] {
      auto reducer = reducer_of<IntoTally<T>, Tally, uint64_t>();
      total_every_slot(job, split, terms, reducer, slots, Tally{0}, finish);
    };
  };
  return out.dtype() == mx::int64 ? task(out.data<int64_t>())
                                  : task(out.data<uint64_t>());
}

} // namespace mlx_scatter64::cpu
