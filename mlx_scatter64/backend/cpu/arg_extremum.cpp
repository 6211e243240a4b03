#include "mlx_scatter64/backend/cpu/arg_extremum.h"

#include "kernels/shared/ties.h"
#include "mlx_scatter64/backend/cpu/functors.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/threads.h"

namespace mlx_scatter64::cpu {

namespace {

template <typename T>
Updates::Cast bidder(Reduction reduction, Encoding encoding) {
  // Elements that tie get the same bid, although their ranks differ.
  auto bid = [ranking = ranking_for(reduction, encoding),
              rule = tie_rule<uint32_t>(encoding, sizeof(T))](
                 uint32_t bits, uint32_t number) {
    auto magnitude = bits & rule.magnitude;
    auto word = magnitude == 0 ? 0 : bits << (32 - 8 * sizeof(T));
    auto distance = magnitude > rule.infinity ? 0 : ~rank_of(word, ranking);
    return uint64_t{distance} << 32 | number;
  };
  return [bid](const Tile& tile) {
    uint32_t start = tile.job.start().position;
    uint32_t step = tile.job.dim().position_stride;
    // A run is one row, or if rows have one element, all of them.
    bool has_elements = tile.job.row().size == 1;
    auto pack = [=](int64_t row, Strided<T> run, int64_t count, uint64_t* out) {
      auto loop = [&](auto number_of) {
        for_each_element(run, count, [=](int64_t i, T bits) {
          out[i] = bid(bits, number_of(uint32_t(i)));
        });
      };
      uint32_t first = start + row * step;
      has_elements ? loop([=](uint32_t i) { return first + i * step; })
                   : loop([=](uint32_t) { return first; });
    };
    tile.for_each_run<T, uint64_t>(has_elements, pack);
  };
}

} // namespace

Layout bids_layout(Layout layout) {
  auto stride = layout.most_updates_of_a_slot();
  for (auto& dim : layout.dims) {
    dim.position_stride = dim.slot_stride == 0 ? stride /= dim.size : 0;
  }
  return layout;
}

Updates bids_of(const mx::array& updates, CallKind kind) {
  auto reduction =
      kind == CallKind::ArgMaximum ? Reduction::Maximum : Reduction::Minimum;
  Updates::Cast cast;
  with_bits(updates.dtype(), [&]<typename T>(T) {
    if constexpr (sizeof(T) <= sizeof(uint32_t)) {
      cast = bidder<T>(reduction, encoding_of(updates.dtype()));
    }
  });
  return Updates(updates, mx::uint64, ~uint64_t{0}, std::move(cast));
}

void keep_numbers(std::span<uint64_t> bids) {
  auto steps = sizeof(uint64_t) * tuning::kStepsPerByte;
  parallel_ranges(bids.size(), steps, [bids](int64_t begin, int64_t end) {
    auto loop = [own = bids.subspan(begin, end - begin)] {
      for (auto& bid : own) {
        bid = int32_t(bid);
      }
    };
    with_any_vectors(loop);
  });
}

} // namespace mlx_scatter64::cpu
