#include "mlx_scatter64/backend/cpu/sums/candidates.h"

#include <bit>
#include <mutex>
#include <numeric>

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/cpu/indexing/private_copies.h"
#include "mlx_scatter64/backend/cpu/scatter/flat.h"

namespace mlx_scatter64::cpu {

namespace {

// A count stops just past the limit, so those of all the copies can be added.
static_assert(tuning::kMostFixedCopies * (kMaxPlainUpdates + 1) <= UINT16_MAX);

struct Count {
  uint16_t operator()(uint16_t count, uint8_t = 0) const {
    return count + (count <= kMaxPlainUpdates);
  }
};

// The width of the hash, or 0 if each slot can have its own bucket.
int bits_for(const LoopNest& nest, int64_t slots) {
  bool counts_each_slot = nest.row().size <= tuning::kTalliedRow &&
      slots <= tuning::kCountedSlots &&
      slots <= nest.layout().update_count() * tuning::kCountedSlotsPerUpdate;
  auto buckets = uint64_t(nest.step_count() / tuning::kStepsPerCount);
  return counts_each_slot ? 0 : std::bit_width(buckets | 1);
}

} // namespace

Candidates::Candidates(
    const LoopNest& nest,
    Split split,
    int64_t slots,
    const std::byte* updates,
    const std::function<void()>& meanwhile)
    : bits_(bits_for(nest, slots)),
      dropped_(is_exact() ? slots : int64_t{1} << bits_) {
  // Counts do not round, so each thread can have a copy and take many pieces.
  split.has_copy_per_piece = false;
  split.threads = std::min<int64_t>(split.threads, split.pieces);
  split.pieces = std::min(
      nest.layout().dims[split.dimension].size,
      split.threads > 1 ? split.threads * tuning::kPiecesPerThread : 1);
  PrivateCopies<uint16_t> counts(split, dropped_ + 1);
  auto count = [&](const LoopNest& piece, uint16_t* own) {
    if (is_exact()) {
      reducer_of<Count, uint16_t, uint8_t>().reduce(
          piece, {}, updates, bytes_of(own));
    } else if (piece.first_column() == 0) {
      count_by_hash(piece, own);
    }
  };
  counts.reduce(
      nest,
      [&](uint16_t* own) { fill_elements<uint16_t>(own, dropped_ + 1, 0); },
      count,
      meanwhile);

  std::mutex mutex;
  counts.merge(
      add_each<uint16_t>,
      [&](int64_t first, const uint16_t* totals, int64_t size) {
        auto most = with_any_vectors([=] {
          return std::accumulate(
              totals, totals + size, uint16_t{0}, [](uint16_t a, uint16_t b) {
                return std::max(a, b);
              });
        });
        for (int64_t i = 0; most > kMaxPlainUpdates && i < size; ++i) {
          if (totals[i] > kMaxPlainUpdates && first + i != dropped_) {
            std::lock_guard lock(mutex);
            buckets_.push_back(first + i);
          }
        }
      });
  std::ranges::sort(buckets_);
  flags_.resize(buckets_.empty() ? 0 : dropped_ / 32 + 1);
  for (uint32_t before = 0; auto bucket : buckets_) {
    auto& flags = flags_[bucket / 32];
    flags.before = flags.bits == 0 ? before : flags.before;
    flags.bits |= 1u << bucket % 32;
    ++before;
  }
}

void Candidates::find_buckets(const Block& block, uint32_t* buckets) const {
  auto find = [&](auto bucket) {
    with_any_vectors([=, slots = block.slots, count = block.count] {
      std::transform(slots, slots + count, buckets, bucket);
    });
  };
  is_exact() ? find([](int64_t slot) { return uint32_t(slot); })
             : find([bits = bits_, seed = seed_](int64_t slot) {
                 return bucket_of(slot, bits, seed);
               });
  for (int64_t i = 0; !block.drops_none && i < block.count; ++i) {
    buckets[i] = block.slots[i] == kDropped ? dropped_ : buckets[i];
  }
}

void Candidates::count_by_hash(const LoopNest& piece, uint16_t* counts) const {
  piece.for_each_block([&](const Block& block) {
    uint32_t buckets[tuning::kBlock];
    find_buckets(block, buckets);
    for (auto bucket : std::span(buckets, block.count)) {
      counts[bucket] = Count{}(counts[bucket]);
    }
  });
}

} // namespace mlx_scatter64::cpu
