#include "mlx_scatter64/backend/cpu/suspects.h"

#include <bit>
#include <mutex>
#include <numeric>

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/cpu/reduce.h"
#include "mlx_scatter64/backend/cpu/scratch.h"
#include "mlx_scatter64/backend/cpu/threads.h"

namespace mlx_scatter64::cpu {

namespace {

struct Count {
  uint16_t operator()(uint16_t count, uint8_t = 0) const {
    return count + (count <= kMaxPlainUpdates);
  }
};

// The width of the hash, or 0 if each slot can have its own bucket.
int bits_for(const Job& job, int64_t slots) {
  bool counts_each_slot = job.row().size <= tuning::kTalliedRow &&
      slots <= tuning::kCountedSlots &&
      slots <= job.layout().update_count() * tuning::kCountedSlotsPerUpdate;
  auto buckets = uint64_t(job.step_count() / tuning::kStepsPerCount);
  return counts_each_slot ? 0 : std::bit_width(buckets | 1);
}

} // namespace

Suspects::Suspects(
    const Job& job,
    Split split,
    int64_t slots,
    const std::byte* updates,
    const std::function<void()>& meanwhile)
    : bits_(bits_for(job, slots)),
      dropped_(is_exact() ? slots : int64_t{1} << bits_) {
  // Each thread has its own counts, a page from the next one's.
  int64_t pitch = dropped_ + tuning::kPageBytes;
  Scratch<uint16_t> memory(split.threads * pitch);
  auto* counts = memory.data();
  fill_in_parallel(counts, split.threads * pitch, uint16_t{0});
  split.pieces = std::min(
      job.layout().dims[split.dimension].size,
      split.threads > 1 ? split.threads * tuning::kPiecesPerThread : 1);
  int extra = bool(meanwhile);
  parallel_for(split.pieces + extra, split.threads, [&](int64_t n, int thread) {
    if (n < extra) {
      return meanwhile();
    }
    auto piece = job.slice(split.dimension, n - extra, split.pieces);
    auto* own = counts + thread * pitch;
    if (is_exact()) {
      reducer_of<Count, uint16_t, uint8_t>().reduce(
          piece, {}, updates, reinterpret_cast<std::byte*>(own));
    } else if (piece.first_column() == 0) {
      count_by_hash(piece, own);
    }
  });

  std::mutex mutex;
  auto steps = split.threads * sizeof(uint16_t) * tuning::kStepsPerByte;
  parallel_ranges(dropped_, steps, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += tuning::kBlock) {
      auto size = std::min(tuning::kBlock, end - begin);
      int32_t totals[tuning::kBlock] = {};
      auto most = with_any_vectors([=, &totals] {
        for (int thread = 0; thread < split.threads; ++thread) {
          for (int64_t i = 0; i < size; ++i) {
            totals[i] += counts[thread * pitch + begin + i];
          }
        }
        return std::reduce(
            totals, totals + tuning::kBlock, 0, [](int a, int b) {
              return std::max(a, b);
            });
      });
      for (int64_t i = 0; most > kMaxPlainUpdates && i < size; ++i) {
        if (totals[i] > kMaxPlainUpdates) {
          std::lock_guard lock(mutex);
          buckets_.push_back(begin + i);
        }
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

void Suspects::find_buckets(const Block& block, uint32_t* buckets) const {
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

void Suspects::count_by_hash(const Job& piece, uint16_t* counts) const {
  piece.for_each_block([&](const Block& block) {
    uint32_t buckets[tuning::kBlock];
    find_buckets(block, buckets);
    for (auto bucket : std::span(buckets, block.count)) {
      counts[bucket] = Count{}(counts[bucket]);
    }
  });
}

} // namespace mlx_scatter64::cpu
