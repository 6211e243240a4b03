#include <algorithm>

#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kThreadgroupBytes = 32 * 1024;
constexpr int64_t kSlotsPerKeySpace = int64_t{1} << kKeyBits;
// A cache's key is 32 bits, and all ones means no slot.
constexpr int64_t kMaxCachedSlots = UINT32_MAX;

// So that a thread clears no key past the last.
static_assert(tuning::kThreads * kEntriesPerThread <= kCacheKeys);

// The argument must be bound even if the kernel leaves it alone.
int64_t threadgroup_bytes(const Pass& pass) {
  auto& combining = pass.sites->combining;
  int64_t words = kTallyWords;
  if (combining.table != TableKind::None) {
    int64_t entries = pass.threads * kEntriesPerThread;
    int64_t cells = combining.table == TableKind::Copy
        ? int64_t{combining.slots} * combining.replicas
        : entries;
    // The sample borrows the cells: a word for each entry.
    words +=
        kCacheKeys + std::max(cells * private_words(pass.kernel.id), entries);
  }
  return words * kWordBytes;
}

// Gives each threadgroup a copy of the whole result, if that fits and pays.
bool try_whole_copy(Pass& pass, int64_t slots, bool is_forced) {
  auto bytes = slots * private_words(pass.kernel.id) * kWordBytes;
  if (bytes > (is_forced ? kThreadgroupBytes : tuning::kPrivateBytes)) {
    return false;
  }
  bool has_rows = pass.kernel.addressing == Addressing::Rows;
  auto copied = pass;
  auto& combining = copied.sites->combining;
  combining.table = TableKind::Copy;
  combining.slots = slots;
  // The lanes of a row already have a slot each.
  auto replicas = has_rows ? 1 : tuning::kReplicatedCells / slots;
  combining.replicas =
      std::bit_floor(std::clamp<uint64_t>(replicas, 1, tuning::kReplicas));
  if (slots * tuning::kPrivateReuse > pass.threads * pass.steps) {
    copied.threads = tuning::kPrivateThreads;
  }
  auto wanted = std::clamp<int64_t>(
      slots * tuning::kPrivateReuse / copied.threads,
      pass.steps,
      has_rows ? int{kSimdWidth} : tuning::kPrivateSteps);
  auto filling = pass.items / (copied.threads * tuning::kPrivateGroups);
  copied.steps = whole_batches(std::min(wanted, filling));

  auto groups = copied.launch().group_count();
  bool pays = pass.items >= groups * slots * tuning::kPrivateMinReuse;
  if (!(pays || is_forced) || threadgroup_bytes(copied) > kThreadgroupBytes) {
    return false;
  }
  pass = std::move(copied);
  return true;
}

// Sets up the row path. A SIMD group commits a repeated row once, so more steps
// mean fewer commits to a hot row. Slots that share a word need more steps
// still, as they cause both more commits and more retries.
bool try_rows(Pass& pass, int64_t per_word, bool is_forced) {
  auto needed = tiles_to_cover(
      tuning::kUpdatesPerRowCommit * per_word * per_word,
      pass.sites->layout.dims[1].size);
  if (needed > kSimdWidth && !is_forced) {
    return false;
  }
  // A lane decodes a row at the start, so more steps use more of the lanes.
  pass.steps = std::clamp<int64_t>(needed, 2 * pass.steps, kSimdWidth);
  pass.threads /= 2;
  return true;
}

// Sets up the `reduce` kernel, which suits any layout.
Strategy
choose_loop_and_table(Pass& pass, int64_t cells, StrategyRequest request) {
  auto& combining = pass.sites->combining;
  if (request.forced == Strategy::Plain ||
      (!request.is_forced() && pass.items <= tuning::kPlainUpdates)) {
    combining.loop = Loop::Direct;
    return Strategy::Plain;
  }
  // On the walk, a run of sorted indices may be spread over many threads.
  bool has_runs = !request.is_forced() && pass.sites->layout.is_sorted &&
      pass.kernel.addressing != Addressing::Walk;
  if (request.forced == Strategy::Combined || has_runs ||
      cells > kMaxCachedSlots) {
    combining.loop = Loop::Runs;
    return Strategy::Combined;
  }
  if (request.forced == Strategy::Cached) {
    combining = {Loop::Private, TableKind::Cache, 0, 1};
    return Strategy::Cached;
  }
  bool is_forced = request.forced == Strategy::Privatized;
  if (request.forced != Strategy::Sampled &&
      try_whole_copy(pass, cells, is_forced)) {
    return Strategy::Privatized;
  }
  combining = {Loop::Sampled, TableKind::Cache, 0, 1};
  return Strategy::Sampled;
}

// Whether each stretch of the last dimension begins at a multiple of 32 slots.
bool rows_begin_blocks(Layout layout) {
  bool ascends = layout.pop_dim().slot_stride == 1;
  auto offsets = layout.origin | layout.row_pitch;
  for (auto& dim : layout.dims) {
    offsets |= dim.slot_stride;
  }
  return ascends && offsets % kSimdWidth == 0;
}

Strategy choose_strategy(
    Pass& pass,
    int64_t cells,
    int64_t per_word,
    StrategyRequest request) {
  bool is_forced = request.is_forced();
  pass.load_in_batches();
  if (pass.kernel.addressing == Addressing::Rows) {
    if (request.allows(Strategy::Privatized) &&
        try_whole_copy(pass, cells, is_forced)) {
      return Strategy::Privatized;
    }
    if (request.allows(Strategy::Rows) && try_rows(pass, per_word, is_forced)) {
      return Strategy::Rows;
    }
    pass.kernel.addressing = Addressing::Walk;
  }
  // The walk costs more to start and to sample.
  pass.steps *= pass.kernel.addressing == Addressing::Walk ? 2 : 1;
  auto strategy = choose_loop_and_table(pass, cells, request);
  return request.forced == Strategy::Walk ? Strategy::Walk : strategy;
}

} // namespace

Strategy apply_strategy(
    Pass& pass,
    int64_t slots,
    int64_t slots_per_word,
    StrategyRequest request) {
  auto strategy = choose_strategy(pass, slots, slots_per_word, request);
  pass.threadgroup_bytes = threadgroup_bytes(pass);
  return strategy;
}

Table scratch_table(const Layout& layout, int64_t cells, int cell_words) {
  auto updates = layout.update_count();
  auto key_spaces = tiles_to_cover(cells, kSlotsPerKeySpace);
  if (cells / key_spaces <= updates * tuning::kSweepCellsPerUpdate) {
    return {cells, cell_words};
  }
  uint32_t bits = bits_to_cover(2 * updates);
  return {key_spaces << bits, cell_words, bits};
}

Table totals_table(const Layout& layout, int64_t slots, int cell_words) {
  auto last = Layout(layout).pop_dim();
  bool has_blocks = last.keeps_indices() && std::abs(last.slot_stride) == 1 &&
      last.size >= kSimdWidth;
  uint32_t block_bits = has_blocks ? uint32_t{kSimdBits} : 0;
  auto blocks = layout.update_count();
  if (has_blocks) {
    auto span = last.size + (rows_begin_blocks(layout) ? 0 : kSimdWidth - 1);
    blocks = blocks / last.size * tiles_to_cover(span, kSimdWidth);
  }
  auto key_spaces = tiles_to_cover(slots, kSlotsPerKeySpace << block_bits);
  uint32_t bits = bits_to_cover(2 * blocks);
  Table plain{slots, cell_words};
  Table hashed{key_spaces << bits, cell_words, bits, block_bits};
  // Probing costs more than clearing and visiting a few more cells does.
  bool pays = hashed.words() * tuning::kHashedTotalsSaving <= plain.words();
  return pays && bits <= kKeyBits ? hashed : plain;
}

} // namespace mlx_scatter64::metal
