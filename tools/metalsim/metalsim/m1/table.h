// The argument table: what the executor tells a kernel that runs as M1 code.

#pragma once

#include "../shader/abi.h"

namespace metalsim::m1 {

struct Table {
  Address buffers[kMaxBindings];
  unsigned threadgroup_offsets[kMaxBindings];
  // The built-in arguments that no register holds.
  unsigned builtins[kBuiltins][3];
};

} // namespace metalsim::m1
