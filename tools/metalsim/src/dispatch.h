// What the host records, and the executor runs.

#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "metalsim/shader/abi.h"
#include "memory.h"

namespace metalsim {

using Size3 = std::array<size_t, 3>;

constexpr size_t kGroupsInFlight = 4;

/** The coordinates of the `number`th point of a box, x first. */
inline Size3 unravel(size_t number, const Size3& box) {
  if (number < box[0]) {
    return {number, 0, 0};
  }
  return {number % box[0], number / box[0] % box[1], number / box[0] / box[1]};
}

struct Kernel {
  std::string name;
  const std::string* source;
  void (*run)(const ThreadContext&);
  void (*declare_arguments)();
};

struct Binding {
  // The address of the first element, and the bytes that the array spans.
  Address origin;
  Address begin;
  Address end;
  std::shared_ptr<Memory> memory;
  // Expires when the memory is freed. Command buffers retain nothing.
  std::weak_ptr<void> owner;
  // Inline bytes, which Metal does copy.
  std::shared_ptr<void> inline_copy;
  bool is_output = false;
};

struct Dispatch {
  const Kernel* kernel = nullptr;
  std::array<std::optional<Binding>, kMaxBindings> buffers;
  std::array<size_t, kMaxBindings> threadgroup_bytes{};
  // Both in threads. The last threadgroup along a side may be smaller.
  Size3 grid;
  Size3 group;

  Size3 groups() const {
    auto along = [&](int s) { return (grid[s] + group[s] - 1) / group[s]; };
    return {along(0), along(1), along(2)};
  }

  /** The threads along each side of the threadgroup at `position`. */
  Size3 sides_of(const Size3& position) const {
    auto along = [&](int s) {
      return std::min(group[s], grid[s] - position[s] * group[s]);
    };
    return {along(0), along(1), along(2)};
  }

  /** Fills in those that are the same for every thread. */
  void fill_builtins(unsigned (&builtins)[kBuiltins][3]) const {
    builtins[dispatch_simdgroups_per_threadgroup][0] =
        (group[0] * group[1] * group[2] + kLanes - 1) / kLanes;
    builtins[thread_execution_width][0] = kLanes;
    builtins[threads_per_simdgroup][0] = kLanes;
    for (int s = 0; s < 3; ++s) {
      builtins[dispatch_threads_per_threadgroup][s] = group[s];
      builtins[threadgroups_per_grid][s] = groups()[s];
      builtins[threads_per_grid][s] = grid[s];
    }
  }
};

/**
 * Runs dispatches that no barrier separates, so in any order or overlap. Throws
 * Fault when one breaks a rule.
 */
void execute(const std::vector<Dispatch>& dispatches);

} // namespace metalsim
