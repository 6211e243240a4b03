// Every threshold of the Metal planner. They are chosen from counts of atomics
// and from Metal's documented limits, not from timings on a GPU.

#pragma once

#include <cstdint>

namespace mlx_scatter64::metal::tuning {

// Threads in a threadgroup, unless the pipeline allows fewer.
constexpr int kThreads = 256;

// A thread takes up to kSteps updates, so that a run on one slot is combined in
// its registers, once there is work for kGroups threadgroups.
constexpr int kSteps = 8;
constexpr int kGroups = 256;

// An indexed last dimension at least this long is walked; a shorter one is
// spread across threads.
constexpr int kWalkedSize = 256;

// A private copy takes at most half of the 32 KiB of threadgroup memory.
constexpr int kPrivateBytes = 16 * 1024;
// Updates that a threadgroup takes for each private cell: what it aims for, and
// the least that repays clearing and flushing the cell.
constexpr int kPrivateReuse = 32;
constexpr int kPrivateMinReuse = 4;
// Reuse is never bought by going below this many threadgroups.
constexpr int kPrivateGroups = 64;

// From this many updates on, a target that is too large to copy gets a cache.
// It has one entry for so many of a threadgroup's updates, which is all the
// work that it adds when no slot is hot.
constexpr int kCachedUpdates = 1 << 17;
constexpr int kUpdatesPerCacheEntry = 8;

// Scratch has a cell for every slot if there are at most this many for each
// update. Otherwise it is a hash table, whose size follows the updates.
constexpr int kSweepCellsPerUpdate = 8;

// Up to this many entries are sorted in one pass, by comparing every pair.
constexpr int kShortSort = 256;
// A SIMD group sorts a tile of at least kSortTileSize entries. Their counts are
// summed 32 at a time, so tiles grow once there are kSortTiles of them.
constexpr int kSortTileSize = 256;
constexpr int kSortTiles = 4096;
// A thread joins more updates in order only once there are this many
// threadgroups.
constexpr int kOrderedGroups = 128;

// The largest offset that 32-bit kernels take. The margin covers the threads of
// a last, partial tile, which work out a coordinate before they find it unused.
constexpr int64_t kNarrowLimit =
    INT32_MAX - int64_t{kPrivateBytes} * kPrivateReuse;

} // namespace mlx_scatter64::metal::tuning
