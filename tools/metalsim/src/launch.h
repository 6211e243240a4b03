#pragma once

#include <sstream>

#include "dispatch.h"

namespace metalsim {

constexpr size_t kMaxThreadgroupBytes = 32 << 10;

/** Memory that a kernel's argument or variable gives it. */
struct Region {
  Space space;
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
  // Those in threadgroup memory get their place when a threadgroup starts.
  std::vector<Region> regions;
  // The kernel's own program-scope constants.
  Address constants_begin;
  Address constants_end;
};

/** Such as "buffer 3". */
std::string argument_name(Space space, unsigned index);

template <typename... Parts>
std::string message(const Dispatch& dispatch, const Parts&... parts) {
  std::ostringstream text;
  ((text << dispatch.kernel->name << ": ") << ... << parts);
  return text.str();
}

} // namespace metalsim
