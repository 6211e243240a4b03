// What the host records, and the executor runs.

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "../shader/abi.h"
#include "memory.h"

namespace metalsim {

using Size3 = std::array<size_t, 3>;

struct Kernel {
  std::string name;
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
};

/**
 * Runs dispatches that no barrier separates, so in any order or overlap. Throws
 * Fault when one breaks a rule.
 */
void execute(const std::vector<Dispatch>& dispatches);

} // namespace metalsim
