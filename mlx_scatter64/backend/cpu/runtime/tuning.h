// Every threshold of the CPU backend. They are chosen from timings on x86-64.

#pragma once

#include <cstdint>

namespace mlx_scatter64::cpu::tuning {

constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kPageBytes = 4096;

// Updates that the flat loop looks at together, for a run on one slot.
constexpr int64_t kGroup = 16;
// Slots resolved at a time: few enough to stay in the first-level cache.
constexpr int64_t kBlock = 512;
// The blocks that are resolved without vectors, after one that could not be.
constexpr int64_t kScalarBlocks = 7;
// The updates in a tile, whose buffer stays in the cache.
constexpr int64_t kTile = 4096;

// A row this long is not cast by a thread that has no use for it.
constexpr int64_t kSkippedRow = 16;
// A row this long is handled whole, even if a mask skips some of it.
constexpr int64_t kMaskedRow = 4;
// The longest row of a flat loop, which prefetches only its two ends.
constexpr int64_t kFlatRowBytes = 96;
// The steps of a line that repay counting its 8-bit indices first.
constexpr int64_t kHistogramSteps = 4096;

// An output larger than this is taken to miss the cache. Prefetching into one
// that fits only slows the loop.
constexpr int64_t kPrefetchBytes = 1 << 20;
// How far ahead slots and rows are prefetched.
constexpr int64_t kSlotsAhead = 96;
constexpr int64_t kRowBytesAhead = 2048;
constexpr int64_t kMostRowsAhead = 24;
// Past this much of a row, the hardware prefetcher has taken over.
constexpr int64_t kRowPrefetchBytes = 512;
// The hardware's prefetcher stops at a page's end, so we prefetch the inputs.
constexpr int64_t kInputsAhead = 384;

constexpr int64_t kHugePageBytes = 4 << 20;

// The work that repays waking a thread: single updates, or bytes of rows.
constexpr int64_t kStepsPerThread = 1 << 16;
constexpr int64_t kBytesPerThread = 1 << 20;
// Several pieces each, so that a slow core holds the others up for less.
constexpr int64_t kPiecesPerThread = 16;
// The least of the output that a slice spans, and of a row that is cut up.
constexpr int64_t kSliceBytes = 4 << 10;
constexpr int64_t kRowSliceBytes = 64 << 10;

// The largest private copy, and the updates for each of its slots that repay
// clearing and merging it. Rows are cheap to apply, so they need more.
constexpr int64_t kPrivateBytes = 15 << 20;
constexpr int64_t kPrivateReuse = 2;
constexpr int64_t kPrivateRowReuse = 16;

// The number of private copies of a float sum's totals may not depend on the
// threads, so even one thread clears and merges them all. There are at most
// kMostFixedCopies. There are more than two only if every slot of every copy
// gets kFixedCopyReuse updates on average.
constexpr int64_t kMostFixedCopies = 8;
constexpr int64_t kFixedCopyReuse = 16;
constexpr int64_t kLongSummedRow = 16;

// A float32 sum keeps a total and a count for every slot if its rows have at
// most kTalliedRow elements, those take at most kTalliedBytes, and the average
// slot gets at least kTalliedReuse updates. If indices often repeat, the looser
// kSkewed limits apply.
constexpr int64_t kTalliedRow = 4;
constexpr int64_t kTalliedBytes = 4 << 20;
constexpr int64_t kTalliedReuse = 32;
constexpr int64_t kSkewedTalliedBytes = 16 << 20;
constexpr int64_t kSkewedTalliedReuse = 4;
// Otherwise it counts the updates of each slot, if there are at most so many
// slots. Failing that, it hashes about kStepsPerCount steps to each count.
constexpr int64_t kCountedSlots = 1 << 21;
constexpr int64_t kCountedSlotsPerUpdate = 2;
constexpr int64_t kStepsPerCount = 128;
// The largest result that is copied, so as to add and count at the same time.
constexpr int64_t kCopiedBytes = 16 << 20;
constexpr int64_t kCopiedSlotsPerUpdate = 2;
// How often a counted sum, while it adds in order, checks whether every slot is
// heavy, so that it can stop.
constexpr int64_t kOrderedParts = 32;

// About how many totals a thread has at a time, if it works band by band. That
// has to save at least kBandedBytes.
constexpr int64_t kBandSlots = 1 << 13;
constexpr int64_t kBandedBytes = 1 << 18;

// In a partition every thread reads every index. That pays for rows this long,
// and for an output that is far larger than the cache.
constexpr int64_t kPartitionRowBytes = 64;
constexpr int64_t kPartitionBytes = 32 << 20;
// Its ranges are drawn from a sample of this many stretches of so many steps.
constexpr int64_t kSampledStretches = 32;
constexpr int64_t kSampledSteps = 8;

// Other work, as a number of steps: finding a key, and a byte that is read or
// written in order.
constexpr double kStepsPerKey = 4;
constexpr double kStepsPerByte = double{kStepsPerThread} / kBytesPerThread;

// Grouped entries are looked up a window at a time, and their rows prefetched
// this many entries ahead.
constexpr int64_t kWindow = 512;
constexpr int64_t kEntriesAhead = 16;
// Equal values are written without a branch, up to this many in a row.
constexpr int64_t kShortRun = 8;
// Threads share a segment that is longer than this.
constexpr int64_t kSharedSegment = 8 * kWindow;
// A call with plain ids groups them if it has rows of at least kGroupedRow, at
// least kGroupedElements in all, and at most kGroupedTargets segments per row.
constexpr int64_t kGroupedRow = 32;
constexpr int64_t kGroupedElements = 1 << 19;
constexpr int64_t kGroupedTargets = 2;
// Replaces kGroupedRow for a mean or a half-precision sum. Those are grouped
// only if a scatter's float64 totals would miss the cache.
constexpr int64_t kGroupedWideRow = 20;

// Keys are first tried in a table of 4 MiB, which may get a quarter full.
constexpr int kSmallTableBits = 20;
constexpr int64_t kSmallTableKeys = 1 << 18;
// The rows that a thread inserts before it looks at the number of keys again.
constexpr int64_t kKeyBlock = 2048;
// With more keys than this, entries and keys are prefetched, this far ahead.
constexpr int64_t kCachedKeys = 4096;
constexpr int64_t kKeysAhead = 64;
// The most steps that the searches of a block then take together.
constexpr int kKeySteps = 32;
// From this many keys on, threads share their insertion, and so need atomics.
constexpr int64_t kSharedKeys = 3 << 15;

// The rows that repay a thread for sorting them.
constexpr int64_t kSortedPerThread = 1 << 14;
// The widest digit of the sort, and the longest bucket that needs no other.
constexpr int kMostDigitBits = 12;
constexpr int64_t kInsertionSort = 24;
// The sorted entries that a thread finishes at a time.
constexpr int64_t kSortedPart = 1 << 12;

} // namespace mlx_scatter64::cpu::tuning
