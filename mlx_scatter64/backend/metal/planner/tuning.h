// Every threshold of the Metal planner. They are chosen from counts of atomics
// and instructions, and from Metal's documented limits, not from timings on a
// GPU.

#pragma once

#include <cstdint>

namespace mlx_scatter64::metal::tuning {

// Threads in a threadgroup, unless the pipeline allows fewer.
constexpr int kThreads = 128;

// Once there is work for kGroups threadgroups, a thread takes more sites, up to
// kSteps, to spread the cost of starting.
constexpr int kGroups = 512;
constexpr int kSteps = 16;

// A thread that loads in batches does less work for each site, so it takes more
// sites sooner. Its steps grow as the square root of the call: 2^14 updates
// take 4 steps, and 2^18 take 16.
constexpr int kItemsPerSquaredStep = 1024;

// Up to this many updates go straight to the device, with no sample.
constexpr int kPlainUpdates = 32;

// The row path needs a row for each SIMD group of a threadgroup, and columns
// for half of the lanes.
constexpr int kFewestRows = 8;
constexpr int kShortestRow = 16;
// A hot row's slots are committed at most once for this many updates.
constexpr int kUpdatesPerRowCommit = 512;

// Threads step along an indexed last dimension if it is at least this long. A
// shorter one is spread across the threads instead.
constexpr int kWalkedSize = 256;

// A private copy takes at most half of the 32 KiB of threadgroup memory.
constexpr int kPrivateBytes = 16 * 1024;
// A large copy lets few threadgroups fit on a core, so each has more threads.
constexpr int kPrivateThreads = 256;
// Updates that a threadgroup takes for each private cell: what it aims for, and
// the least that repays clearing and flushing the cell.
constexpr int kPrivateReuse = 32;
constexpr int kPrivateMinReuse = 4;
// A pass keeps at least this many threadgroups, even if that means less reuse.
constexpr int kPrivateGroups = 64;
// A thread may add all its updates in one float32, so its steps are limited.
// See kMaxCompensatedUpdates.
constexpr int kPrivateSteps = 256;
// A small copy has up to kReplicas cells for a slot, within kReplicatedCells.
constexpr int kReplicas = 16;
constexpr int kReplicatedCells = 256;

// Scratch has a cell for every slot if there are at most this many for each
// update. Otherwise it is a hash table, whose size follows the updates.
constexpr int kSweepCellsPerUpdate = 8;
// The totals of a sum are hashed if that makes them this many times smaller.
constexpr int kHashedTotalsSaving = 2;

// Up to this many entries are sorted in one pass, by comparing every pair.
constexpr int kShortSort = 1024;
// A thread joins more updates in order only once there are this many
// threadgroups.
constexpr int kOrderedGroups = 256;

// From this many rows on, a sample of the keys is inserted before the rest.
constexpr int kSampledRows = 1024;
// The most places of a list that one SIMD group pads.
constexpr int kPaddedPlaces = 4096;

// A call with plain ids groups them if it has rows of at least kGroupedRow, at
// least kGroupedElements in all, and kGroupedSegment rows or more per segment.
constexpr int kGroupedRow = 16;
constexpr int kGroupedElements = 1 << 17;
constexpr int kGroupedSegment = 2;
// A dot product takes more lanes while each keeps this many columns.
constexpr int kDottedColumns = 16;
// Up to this many tiles of offsets or counts are scanned in one pass, and up to
// the second number in two.
constexpr int kRereadOffsetTiles = 17;
constexpr int kRereadOffsetTotals = 257;
// A pass over segments numbers its threads in 32 bits.
constexpr int kPassThreads = 1 << 30;

// The largest offset that 32-bit kernels take. The margin covers the threads of
// a last, partial tile, which work out a coordinate before they find it unused.
constexpr int64_t kNarrowLimit =
    INT32_MAX - int64_t{kPrivateBytes} * kPrivateReuse;

} // namespace mlx_scatter64::metal::tuning
