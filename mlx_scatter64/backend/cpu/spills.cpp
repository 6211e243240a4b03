#include "mlx_scatter64/backend/cpu/spills.h"

#include <cmath>
#include <complex>

#include "mlx_scatter64/backend/common/sums.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/slot_numbers.h"

namespace mlx_scatter64::cpu {

namespace {

class Spills {
 public:
  explicit Spills(float* out) : out_(out) {}

  void add(int64_t slot, float update) {
    float held = out_[slot];
    // Adding zero is exact, so it needs no spill. Zeros often come at random,
    // and `&` saves a branch on them.
    bool is_too_small =
        (std::abs(held) > kMaxPlainUpdates * std::abs(update)) & (update != 0);
    if (is_too_small) [[unlikely]] {
      spill(slot, std::exchange(held, 0));
    }
    out_[slot] = held + update;
  }

  void finish() {
    for (size_t number = 0; auto slot : spilled_.slots()) {
      out_[slot] = totals_[number++] + out_[slot];
    }
  }

 private:
  [[gnu::noinline]] void spill(int64_t slot, float value) {
    auto number = spilled_.find_or_add(slot);
    totals_.resize(spilled_.slots().size());
    totals_[number] += value;
  }

  float* out_;
  SlotNumbers spilled_;
  std::vector<double> totals_;
};

} // namespace

template <typename T>
void sum_with_spills(
    const Job& job,
    SlotRange range,
    const Updates& updates,
    T* out) {
  // The parts of a complex number are separate sums.
  constexpr int64_t kParts = sizeof(T) / sizeof(float);
  Spills spills(reinterpret_cast<float*>(out));
  auto add = [&](int64_t slot, const std::byte* data, int64_t update) {
    Strided<float> parts(data, update * kParts, 1);
    for (int64_t part = 0; part < kParts; ++part) {
      spills.add(slot * kParts + part, parts[part]);
    }
  };
  updates.read(job, range, [&](const Job& tile, const std::byte* data) {
    auto& row = tile.row();
    auto fetch = [=](Target to) { prefetch<T, true>(out, to.slot); };
    auto add_one = [=](Target to) { add(to.slot, data, to.update); };
    auto add_row = [&](Target to) {
      for (int64_t j = 0; j < row.size; ++j) {
        add(to.slot + j * row.slot_stride,
            data,
            to.update + j * row.update_stride);
      }
    };
    tile.for_each_target(
        [&](auto targets) {
          row.size == 1
              ? pipeline(targets, tuning::kSlotsAhead, fetch, add_one)
              : pipeline(targets, tuning::kSlotsAhead, fetch, add_row);
        },
        range);
  });
  spills.finish();
}

template void sum_with_spills(const Job&, SlotRange, const Updates&, float*);
template void
sum_with_spills(const Job&, SlotRange, const Updates&, std::complex<float>*);

} // namespace mlx_scatter64::cpu
