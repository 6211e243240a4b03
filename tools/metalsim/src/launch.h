#pragma once

#include <sstream>

#include "dispatch.h"

namespace metalsim {

constexpr size_t kMaxThreadgroupBytes = 32 << 10;

/** A range of memory that a kernel may access: an argument or a variable. */
struct Region {
  AddressSpace space;
  unsigned index;
  Address begin;
  Address end;
  bool writable;
  Memory* memory;
  // The name of a variable in threadgroup memory, which has no index.
  const char* variable = nullptr;
};

/** A dispatch whose arguments have been checked. */
struct Launch {
  /** Throws Fault if the bindings do not suit the kernel. */
  explicit Launch(const Dispatch& dispatch);

  const Dispatch* dispatch;
  std::array<Address, kMaxBindings> buffers{};
  // Regions in threadgroup memory get their addresses when a threadgroup
  // starts.
  std::vector<Region> regions;
  // The kernel's own program-scope constants.
  Address constants_begin;
  Address constants_end;
};

/** The name of an argument in messages, such as "buffer 3". */
std::string argument_name(AddressSpace space, unsigned index);

template <typename... Parts>
std::string message(const Dispatch& dispatch, const Parts&... parts) {
  std::ostringstream text;
  ((text << dispatch.kernel->name << ": ") << ... << parts);
  return text.str();
}

} // namespace metalsim
