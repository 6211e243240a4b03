// A plan is the list of dispatches that the GPU runs for one call.

#pragma once

#include <array>
#include <bit>
#include <cmath>

#include "mlx_scatter64/backend/common/layout.h"
#include "mlx_scatter64/backend/common/strategy.h"
#include "mlx_scatter64/backend/metal/planner/kernels.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

constexpr int64_t kWordBytes = sizeof(uint32_t);

inline int bits_to_cover(int64_t size) {
  return std::bit_width(static_cast<uint64_t>(size - 1));
}

inline int64_t tiles_to_cover(int64_t size, int64_t tile) {
  return (size + tile - 1) / tile;
}

/** The most steps that still leave enough threadgroups. */
inline int64_t steps_to_fill(int64_t items) {
  return std::clamp<int64_t>(
      items / (tuning::kThreads * tuning::kGroups), 1, tuning::kSteps);
}

/** Rounds a number of steps to the nearest positive multiple of a batch. */
inline int64_t whole_batches(double steps) {
  return std::max<int64_t>(std::lround(steps / int{kBatchSize}), 1) *
      kBatchSize;
}

/** Names one of a call's arrays, which need not exist yet. */
struct Buffer {
  enum class Role { Input, Output, Scratch };

  Role role;
  /** Its place among those with that role. */
  int number;
  /** Where a kernel's pointer begins, in bytes. */
  int64_t offset = 0;
};

constexpr Buffer input_buffer(int input) {
  return {Buffer::Role::Input, input};
}

constexpr Buffer output_buffer(int output) {
  return {Buffer::Role::Output, output};
}

/** What one [[buffer(n)]] is bound to: a buffer, or a copy of some values. */
struct Argument {
  Argument(Buffer buffer, bool is_written = false)
      : buffer(buffer), is_written(is_written) {}

  template <typename T>
    requires std::is_trivial_v<T>
  Argument(const T& value)
      : bytes(reinterpret_cast<const char*>(&value), sizeof(T)) {}

  /** Metal needs every argument bound, so the list may not be empty. */
  template <typename T>
  Argument(const std::vector<T>& values)
      : bytes(
            reinterpret_cast<const char*>(values.data()),
            values.size() * sizeof(T)) {}

  std::optional<Buffer> buffer;
  bool is_written = false;
  std::string bytes;
};

using Arguments = std::vector<Argument>;

inline Argument written(Buffer buffer) {
  return {buffer, true};
}

/** What a kernel visits, if its addressing is one of the paths. */
struct Sites {
  Layout layout;
  /** One for each axis of the layout. */
  std::vector<Buffer> indices;
  /** For a pass that reduces. */
  Combining combining{};
};

/** A pass cut into threadgroups. */
struct Launch {
  std::array<int64_t, 3> grid;
  /** These are bound from kLaunchBinding on. */
  Arguments arguments;

  int64_t group_count() const {
    return grid[0] * grid[1] * grid[2];
  }
};

/** One dispatch. */
struct Pass {
  Kernel kernel;
  /** The kernel's own, from [[buffer(0)]] on. */
  Arguments arguments;
  /** Its items or sites, and the most that one thread takes. */
  int64_t items;
  int64_t steps;
  std::optional<Sites> sites;
  /** The length of the kernel's [[threadgroup(0)]], if it has one. */
  int64_t threadgroup_bytes = 0;
  /** The size of a threadgroup, a power of two. */
  int threads = tuning::kThreads;
  /** Unless this is set, `threads` shrinks to what the pipeline allows. */
  bool needs_all_threads = false;

  /** Gives each thread whole batches of items. */
  void load_in_batches();

  Launch launch() const;
};

/** For a pass with sites. It is in scatter/tiling.cpp. */
Launch tile(const Pass& pass);

struct Plan {
  std::vector<Pass> passes;
  std::vector<int64_t> scratch_bytes;
  /** The strategy of the passes that reduce with atomics, if there are any. */
  std::optional<Strategy> strategy;
  /** Whether it loads the result's last word whole, padding included. */
  bool loads_whole_words = false;
  /** An input must begin on a multiple of this, as well as of its item size. */
  size_t input_alignment = 1;
  /** The inputs that a later call may write while this one is in flight. */
  std::vector<int> reused_inputs;
  /** These must fit in 32 bits. core/capacity.cpp has their limits. */
  int64_t numbered_positions = 0;
  int64_t sort_keys = 0;

  /** Adds a pass whose threads share `count` items. */
  Pass& for_items(KernelId id, int64_t count, Arguments arguments);

  /** Adds a pass with a thread for each item. */
  Pass& for_threads(KernelId id, int64_t count, Arguments arguments);

  /** Adds a pass with a SIMD group for each item. */
  Pass& for_simd_groups(KernelId id, int64_t count, Arguments arguments) {
    return for_threads(id, count * kSimdWidth, std::move(arguments));
  }

  /** Adds a pass of kernels/algorithms/copy.metal. */
  Pass& for_pieces(KernelId id, int64_t count, Arguments arguments);

  /** Its contents are undefined. */
  Buffer add_scratch(int64_t bytes);

  /** Scratch with `count` copies of `word`. */
  Buffer add_filled_scratch(int64_t count, uint32_t word, bool is_wide = false);

  /** Lets later passes reuse `buffer`, if it is scratch. */
  void release(Buffer buffer);

 private:
  std::vector<Buffer> free_scratch_;
};

std::ostream& operator<<(std::ostream& os, const Plan& plan);

} // namespace mlx_scatter64::metal
