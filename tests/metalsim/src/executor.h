#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "../shader/abi.h"

namespace metalsim {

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
  bool is_output;
  // Expires when the memory is freed. Command buffers retain nothing.
  std::weak_ptr<void> memory;
  // Inline bytes, which Metal does copy.
  std::shared_ptr<void> inline_copy;
};

struct Dispatch {
  const Kernel* kernel = nullptr;
  std::array<std::optional<Binding>, kMaxBindings> buffers;
  std::array<size_t, kMaxBindings> threadgroup_bytes{};
  std::array<size_t, 3> grid;
  size_t threads;
};

/**
 * Runs dispatches that no barrier separates, so in any order or overlap. Throws
 * std::runtime_error when one breaks a rule.
 */
void execute(const std::vector<Dispatch>& dispatches);

} // namespace metalsim
