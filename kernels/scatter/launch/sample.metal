// A threadgroup samples its updates before it reduces them, to choose its loop
// and the slots to cache. The host cannot choose, as it never reads the
// indices.
//
// Each thread looks at one update, at a pseudo-random place in its own stretch.
// So the sample covers all of the threadgroup's updates, and notices a slot
// that becomes hot late. The sample affects the speed, and never the result.
//
// Every thread of the threadgroup must call these functions.

#pragma once

#include "kernels/scatter/launch/private_table.metal"

// The words at the start of threadgroup memory.
enum : uint {
  // The low half names a hot cache entry, and the high half counts its samples.
  kBusiestEntry,
  // The low half totals the samples' scores for repeats, and the high half
  // counts the samples that are within a run.
  kVotes,
  // The slot of the busiest entry.
  kHotSlot,
};
// Each of those halves has 16 bits, so this adds one to the high half.
enum : uint { kHighHalf = 1u << 16 };

// Without a table, a thread commits to device memory wherever a run ends. So a
// slot is hot only if many runs end at it, and the sample scores each pair of
// sampled ends that share a cache entry. The pair is *certain* if both have the
// slot that the entry holds. Otherwise it is *possible*: the two slots may only
// hash alike. Such pairs give a threadgroup about 8 points by chance.
enum : uint { kPossiblePair = 1, kCertainPair = 16, kScoreForTable = 44 };
// So that the total fits in half a word.
enum : uint { kMostScore = 255 };
// An entry with this many samples has a common slot among them.
enum : uint { kCrowd = 4 };

struct Sample {
  // Or kNoSlot, if the update is dropped.
  uint slot;
  uint entry;
  // How many samples reached that entry before this one.
  uint arrival;
  // The whole threadgroup's kVotes.
  uint votes;
};

inline threadgroup metal::atomic_uint* tally(PrivateTable table, uint which) {
  return table.keys - kTallyWords + which;
}

// The cells are not in use yet, so they count the samples at each cache entry:
// all of them in the low half of a word, and the ends of runs, by their scores,
// in the high half.
inline threadgroup metal::atomic_uint* arrivals_at(
    PrivateTable table,
    uint entry) {
  return table.cells + entry;
}

/** Sets a word for each entry of the cache. */
inline void fill_entries(
    threadgroup metal::atomic_uint* words,
    uint word,
    Context context) {
  reinterpret_cast<threadgroup packed_uint4*>(words)[context.thread_index] =
      uint4(word);
}

template <typename Path>
inline Sample take_sample(Path path, PrivateTable table, Context context) {
  fill_entries(arrivals_at(table, 0u), 0u, context);
  store_word(tally(table, kBusiestEntry), 0u);
  store_word(tally(table, kVotes), 0u);

  // Multiples of the golden ratio fall evenly between 0 and 1.
  uint fraction = (table.seed + context.thread_index * kGoldenRatio) >> 16;
  SampledSite seen = sample_site(path, fraction * context.layout->steps >> 16);
  uint entry = cache_entry(table, seen.slot);
  store_word(table.keys + entry, seen.slot);
  group_barrier();

  uint before = 0u, vote = 0u;
  if (seen.slot != kNoSlot) {
    bool is_certain = load_word(table.keys + entry) == seen.slot;
    uint score =
        is_certain ? kCertainPair * kHighHalf : kPossiblePair * kHighHalf;
    before = AddWords::fetch(
        arrivals_at(table, entry), seen.ends_run ? score + 1u : 1u);
    score = is_certain ? metal::min(before / kHighHalf, uint(kMostScore))
                       : before / kHighHalf % kCertainPair;
    vote = seen.ends_run ? score : uint(kHighHalf);
  }
  vote = metal::simd_sum(vote);
  if (context.lane == 0u) {
    AddWords::fetch(tally(table, kVotes), vote);
  }
  group_barrier();
  Sample sample = {
      seen.slot, entry, before % kHighHalf, load_word(tally(table, kVotes))};
  return sample;
}

// A copy takes updates cheaply, so it needs longer runs before they pay.
inline bool has_runs(Sample sample, PrivateTable table, uint threads) {
  return sample.votes / kHighHalf >
      (table.kind == TableKind::Copy ? threads / 2u : threads / 64u);
}

inline bool needs_table(Sample sample) {
  return sample.votes % kHighHalf > kScoreForTable;
}

// Replicas make a hot slot cheap, unless it has nearly all of the updates.
inline uint samples_of_hot_slot(PrivateTable table, uint threads) {
  return metal::min(threads / 8u * table.replicas, threads * 3u / 4u);
}

/** What a thread keeps of the sample, once the table is ready for updates. */
struct OpenTable {
  // The slot that has a large part of the threadgroup's updates, or kNoSlot.
  uint hot_slot;
  // For flush_cache().
  uint entry;
};

template <typename Action>
inline OpenTable
open_table(PrivateTable table, Sample sample, Context context) {
  bool is_cache = table.kind == TableKind::Cache;
  uint entry = sample.entry;
  uint count = load_word(arrivals_at(table, entry)) % kHighHalf;
  // Of the samples that hash to an entry, the one that arrived in the middle
  // gets it. That is most likely the commonest of their slots, whether the
  // rarer ones come first, last or at random.
  bool is_owner = sample.slot != kNoSlot && sample.arrival == count / 2u;
  uint busyness = count * kHighHalf + entry;
  store_word(tally(table, kHotSlot), kNoSlot);
  if (is_owner &&
      count >= samples_of_hot_slot(table, context.layout->threads)) {
    metal::atomic_fetch_max_explicit(
        tally(table, kBusiestEntry), busyness, RELAXED);
  }
  if (is_cache) {
    fill_entries(table.keys, kNoSlot, context);
  }
  group_barrier();

  if (is_owner && busyness == load_word(tally(table, kBusiestEntry))) {
    store_word(tally(table, kHotSlot), sample.slot);
  }
  if (!is_cache) {
    clear_copy<Action>(table, context);
  } else {
    if (is_owner) {
      claim_entry<Action>(table, entry, sample.slot);
    }
    group_barrier();
    // A common slot may have lost its first entry to a rare one, so it can take
    // the second from its owner. If several claim it, any may win.
    uint second = second_entry(entry);
    bool is_cached = load_word(table.keys + entry) == sample.slot;
    bool is_free = load_word(table.keys + second) == kNoSlot;
    if (sample.slot != kNoSlot && !is_cached && (is_free || count >= kCrowd)) {
      claim_entry<Action>(table, entry = second, sample.slot);
    }
    group_barrier();
  }
  OpenTable open = {load_word(tally(table, kHotSlot)), entry};
  return open;
}
