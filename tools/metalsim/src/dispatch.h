// A dispatch is one launch of a kernel. The encoder records it, and the
// executor runs it later.

#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memory.h"
#include "metalsim/shader/abi.h"

namespace metalsim {

using Size3 = std::array<size_t, 3>;

constexpr size_t kConcurrentThreadgroups = 4;

/** The coordinates of element `number` of `shape`. x varies fastest. */
inline Size3 unravel(size_t number, const Size3& shape) {
  if (number < shape[0]) {
    return {number, 0, 0};
  }
  return {
      number % shape[0],
      number / shape[0] % shape[1],
      number / shape[0] / shape[1]};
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
  // Expires when the array is freed. MLX's command buffers do not retain it.
  std::weak_ptr<void> owner;
  // Owns inline bytes (from setBytes), which Metal does copy.
  std::shared_ptr<void> inline_copy;
  bool is_output = false;
};

struct Dispatch {
  const Kernel* kernel = nullptr;
  std::array<std::optional<Binding>, kMaxBindings> buffers;
  std::array<size_t, kMaxBindings> threadgroup_bytes{};
  // Both are measured in threads. The last threadgroup along an axis may be
  // smaller than `group`.
  Size3 grid;
  Size3 group;

  Size3 groups() const {
    auto along = [&](int s) { return (grid[s] + group[s] - 1) / group[s]; };
    return {along(0), along(1), along(2)};
  }

  /** The shape, in threads, of the threadgroup at `position`. */
  Size3 shape_of(const Size3& position) const {
    auto along = [&](int s) {
      return std::min(group[s], grid[s] - position[s] * group[s]);
    };
    return {along(0), along(1), along(2)};
  }

  /** Fills in the built-in arguments that are the same for every thread. */
  void fill_builtins(unsigned (&builtins)[kBuiltinCount][3]) const {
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
 * Runs dispatches that have no barrier between them, so they may overlap or run
 * in any order. Throws Fault if one breaks a rule.
 */
void execute(const std::vector<Dispatch>& dispatches);

} // namespace metalsim
