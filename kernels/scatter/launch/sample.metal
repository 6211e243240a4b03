// A threadgroup samples its updates before it reduces them, to choose its loop
// and the slots to cache. The host cannot choose, as it never reads the
// indices.
//
// Each thread looks at one update, at a pseudo-random step of its path. So the
// sample covers all of the threadgroup's updates, and notices a slot that
// becomes hot late. The sample affects the speed, and never the result.

#pragma once

#include "kernels/scatter/launch/private_table.metal"

// This many adjacent threads look at the same step, so that they share a cache
// line, and so that they can see a run.
enum : uint { kSampleCluster = 8 };
// The cache is used only if more than one sample in this many repeats a slot.
enum : uint { kSamplesPerRepeat = 40 };

// The words at the start of threadgroup memory.
enum : uint {
  // The low bits name a hot cache entry, and the high ones count its samples.
  kBusiestEntry,
  // The low bits count repeats, and the high ones total the votes for runs.
  kVotes,
};
enum : uint { kRepeatBits = 10 };

template <typename Path>
inline uint sampled_slot(const thread Path& path, Context context, uint seed) {
  // Multiples of the golden ratio fall evenly between 0 and 1.
  uint fraction =
      (seed + context.thread_index / kSampleCluster * kGoldenRatio) >> 16;
  auto site = site_or_idle(path, fraction * context.layout->steps >> 16);
  return site.is_kept ? uint(site.slot) : uint(kNoSlot);
}

// Replicas make a hot slot cheap, unless it has nearly all of the updates.
inline uint samples_of_hot_slot(PrivateTable table, uint threads) {
  return metal::min(threads / 8u * table.replicas, threads * 3u / 4u);
}

// Each sample votes on whether to combine runs. The votes total zero when
// `eighths` / 8 of the samples continue a run. A copy takes updates cheaply, so
// it needs longer runs before combining them pays.
inline int vote_for_runs(PrivateTable table, bool continues_run) {
  int eighths = table.kind == TableKind::Copy ? 5 : 3;
  return continues_run ? 8 - eighths : -eighths;
}

/** Every thread must call it. It fills the tallies, and the cache's keys. */
template <typename Path>
inline void
take_sample(const thread Path& path, PrivateTable table, Context context) {
  uint threads = threads_in_group(*context.layout);
  uint neighbor = context.layout->neighbor;
  threadgroup metal::atomic_uint* tallies = table.keys - kTallyWords;
  // The cells are not in use yet, so they hold a count of the samples that
  // arrive at each cache entry, and then each thread's sampled slot.
  threadgroup metal::atomic_uint* arrivals = table.cells;
  threadgroup metal::atomic_uint* samples = arrivals + kCacheEntries;

  // The keys and the arrivals adjoin, and both start at -1.
  threadgroup packed_uint4* quads =
      reinterpret_cast<threadgroup packed_uint4*>(tallies);
  for (uint i = context.thread_index; i < 2u * kCacheEntries / 4u;
       i += threads) {
    quads[1u + i] = uint4(uint(kNoSlot));
  }
  if (context.thread_index == 0u) {
    quads[0] = uint4(0u);
  }
  uint slot = sampled_slot(path, context, table.seed);
  uint entry = cache_entry(table, slot);
  store_word(samples + context.thread_index, slot);
  group_barrier();

  uint arrival = AddWords::fetch(arrivals + entry, 1u) + 1u;
  uint next_slot =
      load_word(samples + ((context.thread_index + neighbor) & (threads - 1u)));
  group_barrier();

  // Of the samples that hash to an entry, the one that arrived in the middle
  // gets it. That is most likely the commonest of their slots, whether the
  // rarer ones come first, last or at random.
  uint count = load_word(arrivals + entry) + 1u;
  bool is_owner = arrival == count / 2u;
  bool is_hot = count >= samples_of_hot_slot(table, threads);
  if (is_owner) {
    store_word(table.keys + entry, slot);
    if (is_hot) {
      metal::atomic_fetch_max_explicit(
          tallies + kBusiestEntry, count << kCacheBits | entry, RELAXED);
    }
  }
  group_barrier();

  bool is_cached = load_word(table.keys + entry) == slot;
  threadgroup metal::atomic_uint* second = table.keys + second_entry(entry);
  // A common slot may have lost its first entry to a rare one, so it can take
  // the second from its owner. If several store here, any may win.
  bool is_crowded = count >= kSampleCluster;
  if (!is_cached && (is_crowded || load_word(second) == kNoSlot)) {
    store_word(second, slot);
  }
  bool is_repeat = (is_cached || is_crowded) && !is_owner;
  int vote =
      is_hot ? 0 : vote_for_runs(table, slot == next_slot && neighbor != 0u);
  uint votes =
      slot == kNoSlot ? 0u : (uint(vote) << kRepeatBits) + uint(is_repeat);
  votes = metal::simd_sum(votes);
  if (context.lane == 0u) {
    AddWords::fetch(tallies + kVotes, votes);
  }
  group_barrier();
}

inline Loop sampled_loop(PrivateTable table, uint threads) {
  uint votes = load_word(table.keys - kTallyWords + kVotes);
  // A margin, so that a few runs beside a hot slot do not decide.
  if (as_type<int>(votes) >= int(threads / 4u << kRepeatBits)) {
    return Loop::Runs;
  }
  bool repeats = low_bits(votes, kRepeatBits) > threads / kSamplesPerRepeat;
  return repeats || table.kind == TableKind::Copy ? Loop::Private
                                                  : Loop::Direct;
}

/** The slot that has a large part of the threadgroup's updates, or -1. */
template <typename Offset>
inline Offset hot_slot_of(PrivateTable table) {
  uint busiest = load_word(table.keys - kTallyWords + kBusiestEntry);
  uint slot = load_word(table.keys + low_bits(busiest, kCacheBits));
  return busiest == 0u || slot == kNoSlot ? -1 : Offset(slot);
}
