// The argument table, through which the executor passes its arguments to a
// kernel that runs as M1 code.

#pragma once

#include "../shader/abi.h"

namespace metalsim::m1 {

struct Table {
  Address buffers[kMaxBindings];
  unsigned threadgroup_offsets[kMaxBindings];
  // The built-in arguments that no register holds.
  unsigned builtins[kBuiltinCount][3];
};

} // namespace metalsim::m1
