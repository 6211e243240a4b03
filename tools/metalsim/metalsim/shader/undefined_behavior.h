// The functions that a compiled shader calls when its behaviour is undefined.

#pragma once

#include "builtin.h"

#define metalsim_handler(name, what)                   \
  extern "C" void __ubsan_handle_##name##_abort(       \
      const metalsim::Location* where, ulong, ulong) { \
    metalsim_undefined_behavior(what, where);          \
  }

metalsim_handler(add_overflow, "a signed overflow");
metalsim_handler(sub_overflow, "a signed overflow");
metalsim_handler(mul_overflow, "a signed overflow");
metalsim_handler(negate_overflow, "a signed overflow");
metalsim_handler(divrem_overflow, "a division by zero or a signed overflow");
metalsim_handler(shift_out_of_bounds, "a shift count out of range");
metalsim_handler(out_of_bounds, "an array index out of bounds");

extern "C" void metalsim_remainder(bool is_negative) {
  if (is_negative) {
    metalsim_undefined_behavior("a remainder with a negative operand", nullptr);
  }
}
