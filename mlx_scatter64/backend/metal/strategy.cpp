#include "mlx_scatter64/backend/metal/strategy.h"

#include <algorithm>

#include "mlx_scatter64/backend/metal/tiling.h"
#include "mlx_scatter64/backend/metal/tuning.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kThreadgroupBytes = 32 * 1024;
constexpr int64_t kSlotsPerKeySpace = int64_t{1} << kKeyBits;

bool try_whole_copy(Pass& pass, Table copy, bool is_forced) {
  if (copy.bytes() > (is_forced ? kThreadgroupBytes : tuning::kPrivateBytes)) {
    return false;
  }
  auto updates = pass.layout.update_count();
  auto wanted = std::max<int64_t>(
      copy.entries * tuning::kPrivateReuse / tuning::kThreads, tuning::kSteps);
  auto affordable = std::max<int64_t>(
      updates / (tuning::kThreads * tuning::kPrivateGroups), 1);
  auto steps = std::min(wanted, affordable);
  auto groups = tile(pass.layout, tuning::kThreads, steps).group_count();
  bool pays = updates >= tuning::kThreads &&
      updates >= groups * copy.entries * tuning::kPrivateMinReuse;
  if (!pays && !is_forced) {
    return false;
  }
  pass.kernel.is_privatized = true;
  pass.private_table = copy;
  pass.steps = steps;
  return true;
}

bool try_cache(Pass& pass, Table copy, bool is_forced) {
  bool pays = pass.layout.update_count() >= tuning::kCachedUpdates;
  if (copy.entries > kSlotsPerKeySpace || (!pays && !is_forced)) {
    return false;
  }
  int bits = bits_to_cover(
      pass.steps * tuning::kThreads / tuning::kUpdatesPerCacheEntry);
  pass.kernel.is_privatized = true;
  pass.private_table = {int64_t{1} << bits, copy.cell_words, bits};
  return true;
}

} // namespace

Strategy apply_strategy(Pass& pass, int64_t cells, const IndexSpec& spec) {
  if (spec.strategy == Strategy::Plain) {
    pass.steps = 1;
    pass.merges_lanes = false;
    return Strategy::Plain;
  }
  bool is_forced = spec.strategy != Strategy::Planned;
  if (Table copy{cells, private_words(pass.kernel.action)}; copy.bytes() > 0) {
    if (spec.allows(Strategy::Privatized) &&
        try_whole_copy(pass, copy, is_forced)) {
      return Strategy::Privatized;
    }
    if (spec.allows(Strategy::Cached) && try_cache(pass, copy, is_forced)) {
      return Strategy::Cached;
    }
  }
  return Strategy::Combined;
}

Table scratch_table(const Layout& layout, int64_t cells, int cell_words) {
  auto updates = layout.update_count();
  auto key_spaces = tiles_to_cover(cells, kSlotsPerKeySpace);
  if (cells / key_spaces <= updates * tuning::kSweepCellsPerUpdate) {
    return {cells, cell_words};
  }
  int bits = bits_to_cover(2 * updates);
  return {key_spaces << bits, cell_words, bits};
}

} // namespace mlx_scatter64::metal
