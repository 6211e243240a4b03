// The prefix engine, for atomic_add and its siblings. They return each update's
// old value: what its slot held just before it was applied.
//
// After algorithms/sort.metal, the updates of one slot form a run of entries,
// and their old values are a prefix scan of that run. A thread takes a stretch
// of consecutive entries, and the stretches of a SIMD group make a *block*.
// scatter/entries.metal has seeded the old values.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/block/grid.metal"
#include "kernels/block/lanes.metal"
#include "kernels/scatter/params.h"

struct Runs {
  Entries entries;
  // They are contiguous, or there is one for all.
  const device uchar* updates;
  const constant AtomicParams* params;
};

// The arguments that every kernel here begins with, and the Runs of them.
// clang-format off
#define RUN_ARGUMENTS                               \
  const device ulong* sorted [[buffer(0)]],         \
  const device uchar* updates [[buffer(1)]],        \
  const constant AtomicParams& params [[buffer(2)]]
#define RUNS Runs{{sorted, params.count}, updates, &params}
// clang-format on

template <typename T>
inline device T* elements(device uchar* bytes) {
  return reinterpret_cast<device T*>(bytes);
}

template <typename T>
inline T update_of(Runs runs, uint position) {
  return reinterpret_cast<const device T*>(
      runs.updates)[position & runs.params->position_mask];
}

// An atomic has an unsigned Value, combine() for two of those in order, and
// combine_lanes(). A sum is the common one, so it has code of its own.

template <typename Monoid>
struct AtomicSum {
  typedef typename Monoid::Value Value;

  static Value combine(Runs, Value earlier, Value later) {
    return Monoid::combine(earlier, later);
  }

  static Value combine_lanes(Runs, Value value) {
    return Monoid::combine_lanes(value);
  }
};

template <typename T>
struct AnyAtomic {
  typedef T Value;

  static T combine(Runs runs, T earlier, T later) {
    Reduction reduction = runs.params->reduction;
    // An extremum's identity is its worst value, so this gives ordered keys.
    T worst = T(runs.params->identity);
    T best = (later ^ worst) > (earlier ^ worst) ? later : earlier;
    return traits_of(reduction).engine == Engine::Extremum
        ? best
        : combine_integers(earlier, later, reduction);
  }

  static T combine_lanes(Runs runs, T value) {
    for (uint reach = 1u; reach < kSimdWidth; reach *= 2u) {
      value = combine(runs, value, shuffle_down(value, reach));
    }
    return broadcast_lane(value, 0u);
  }
};

// Calls `function<Atomic>(...)`, with the call's own kind of atomic.
#define WITH_ATOMIC(function, ...)                            \
  if (params.reduction == Reduction::Add) {                   \
    if (params.element_bytes == 8u) {                         \
      function<AtomicSum<PairMonoid<AddWords>>>(__VA_ARGS__); \
    } else {                                                  \
      function<AtomicSum<WordMonoid<AddWords>>>(__VA_ARGS__); \
    }                                                         \
  } else if (params.element_bytes == 8u) {                    \
    function<AnyAtomic<ulong>>(__VA_ARGS__);                  \
  } else {                                                    \
    function<AnyAtomic<uint>>(__VA_ARGS__);                   \
  }

inline bool continues_run(Entries entries, uint index) {
  uint key = key_at(entries, index);
  return key != kNoKey && key_at(entries, index - 1u) == key;
}

// Each whole block has a total, as does each of 512 blocks, and so on.
//
// Invariant: a total combines those of its updates that have the key of its
// last entry. So a few totals cover all the earlier updates of any entry's run.
inline uint total_index(Entries entries, uint bits, uint block) {
  for (uint below = kBlockBits; below < bits; below += kBlockBits) {
    block += entries.count >> below;
  }
  return block;
}

// Joins the updates in [begin, end) that have the last one's key. The SIMD
// group goes backwards, by the largest parts of up to 2^most_bits entries.
template <typename Atomic, typename T = typename Atomic::Value>
inline T run_total(
    Runs runs,
    const device ulong* totals,
    uint begin,
    uint end,
    uint most_bits,
    uint lane) {
  // An exchange does not commute, but needs only the last update.
  if (runs.params->reduction == Reduction::Set) {
    return update_of<T>(runs, position_at(runs.entries, end - 1u));
  }
  const device ulong* entries = runs.entries.list;
  uint key = high_word(entries[end - 1u]);
  T total = T(runs.params->identity);
  uint at = end;
  do {
    uint bits = metal::min(metal::ctz(at), most_bits) / kBlockBits * kBlockBits;
    uint last = (at >> bits) - 1u;
    uint parts = metal::min(low_bits(last, kBlockBits) + 1u, uint(kSimdWidth));
    ulong entry = entries[at - (metal::min(lane, parts - 1u) << bits) - 1u];
    if (lane < parts && high_word(entry) == key) {
      T value = bits == 0u
          ? update_of<T>(runs, low_word(entry))
          : T(totals[total_index(runs.entries, bits, last - lane)]);
      total = Atomic::combine(runs, total, value);
    }
    at -= parts << bits;
  } while (at > begin && high_word(entries[at - 1u]) == key);
  return Atomic::combine_lanes(runs, total);
}

template <typename Atomic>
inline void total_block(Runs runs, device ulong* totals, uint bits, Grid grid) {
  uint begin = grid.simd_group << bits, end = begin + (1u << bits);
  ulong total =
      run_total<Atomic>(runs, totals, begin, end, bits - kBlockBits, grid.lane);
  if (grid.lane == 0u) {
    totals[total_index(runs.entries, bits, grid.simd_group)] = total;
  }
}

// A SIMD group takes 2^bits entries. Only a run that goes on past them will
// ever need their total.
[[kernel]] void total_blocks(
    RUN_ARGUMENTS,
    device ulong* totals [[buffer(3)]],
    const constant uint& bits [[buffer(4)]],
    GRID_ARGUMENTS) {
  Runs runs = RUNS;
  Grid grid = GRID;
  if (!is_idle(grid) &&
      continues_run(runs.entries, (grid.simd_group + 1u) << bits)) {
    WITH_ATOMIC(total_block, runs, totals, bits, grid)
  }
}

// Returns the total of the updates that come before a lane's stretch, in the
// run that the stretch begins with. `carry` is that total for lane 0. `open`
// totals the stretch's part of its last run, and `joins` is whether that run
// began in an earlier stretch.
//
// Invariant: `open` covers that run from `reach` lanes back, and `joined` has
// the lanes whose run began earlier still.
template <typename Atomic, typename T>
inline T carry_across_lanes(Runs runs, T carry, T open, bool joins, uint lane) {
  open = joins && lane == 0u ? Atomic::combine(runs, carry, open) : open;
  uint joined = ballot(joins && lane != 0u);
  for (uint reach = 1u; joined != 0u; reach *= 2u) {
    T total = Atomic::combine(runs, shuffle_up(open, reach), open);
    open = has_lane(joined, lane) ? total : open;
    joined &= joined << reach;
  }
  open = shuffle_up(open, 1u);
  return lane == 0u ? carry : open;
}

// The total of the updates in a stretch that have its last key.
template <typename Atomic, typename T = typename Atomic::Value>
inline T open_total(Runs runs, uint first) {
  const device ulong* entries = runs.entries.list;
  uint last = runs.entries.count - 1u;
  uint key = 0u;
  T open = 0u;
  SCATTER64_UNROLL
  for (uint i = 0; i < kStretchSize; i++) {
    ulong entry = entries[metal::min(first + i, last)];
    T update = update_of<T>(runs, low_word(entry));
    T total = Atomic::combine(runs, open, update);
    open = i > 0u && high_word(entry) == key ? total : update;
    key = high_word(entry);
  }
  return open;
}

template <typename Atomic, typename T = typename Atomic::Value>
inline void scan_block(
    Runs runs,
    const device ulong* totals,
    device uchar* old_values,
    device uchar* result,
    Grid grid) {
  Entries entries = runs.entries;
  uint top = grid.simd_group << kBlockBits;
  uint index = top + grid.lane * kStretchSize, end = index + kStretchSize;
  bool continues = continues_run(entries, index);
  T carry = 0u;
  if (has_lane(ballot(continues), 0u)) {
    carry = run_total<Atomic>(runs, totals, 0u, top, 31u, grid.lane);
  }
  ulong entry = entry_at(entries, index);
  bool joins = continues && key_at(entries, end - 1u) == high_word(entry);
  carry = carry_across_lanes<Atomic>(
      runs, carry, open_total<Atomic>(runs, index), joins, grid.lane);
  if (high_word(entry) == kNoKey) {
    return;
  }

  T held = elements<T>(old_values)[low_word(entry)];
  held = continues ? Atomic::combine(runs, held, carry) : held;
  do {
    uint key = high_word(entry), position = low_word(entry);
    elements<T>(old_values)[position] = held;
    held = Atomic::combine(runs, held, update_of<T>(runs, position));
    entry = entry_at(entries, ++index);
    if (high_word(entry) != key) {
      elements<T>(result)[key] = held;
      end = high_word(entry) == kNoKey ? index : end;
      if (index < end) {
        held = elements<T>(old_values)[low_word(entry)];
      }
    }
  } while (index < end);
}

// Writes the old values of a block, and the slot of each run that ends in it.
[[kernel]] void scan_blocks(
    RUN_ARGUMENTS,
    device uchar* old_values [[buffer(3)]],
    device uchar* result [[buffer(4)]],
    const device ulong* totals [[buffer(5)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (!is_idle(grid)) {
    WITH_ATOMIC(scan_block, RUNS, totals, old_values, result, grid)
  }
}

// Whether a swap happens depends on every earlier one. So a thread follows each
// run that begins in its stretch to the end, even past the stretch.
template <typename T>
inline void
swap_in_order(Runs runs, device T* old_values, device T* result, uint index) {
  Entries entries = runs.entries;
  uint end = index + kStretchSize;
  while (index < end && continues_run(entries, index)) {
    index++;
  }
  while (index < end && key_at(entries, index) != kNoKey) {
    uint key = key_at(entries, index);
    T held = result[key];
    for (; key_at(entries, index) == key; index++) {
      uint position = position_at(entries, index);
      T expected = old_values[position];
      old_values[position] = held;
      held = held == expected ? update_of<T>(runs, position) : held;
    }
    result[key] = held;
  }
}

[[kernel]] void compare_and_swap_runs(
    RUN_ARGUMENTS,
    device uchar* old_values [[buffer(3)]],
    device uchar* result [[buffer(4)]],
    GRID_ARGUMENTS) {
  uint first = items_of<uint>(GRID).first * kStretchSize;
  if (params.element_bytes == 8u) {
    swap_in_order(
        RUNS, elements<ulong>(old_values), elements<ulong>(result), first);
  } else {
    swap_in_order(
        RUNS, elements<uint>(old_values), elements<uint>(result), first);
  }
}
