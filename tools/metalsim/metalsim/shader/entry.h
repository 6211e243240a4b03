// How the generated entry points fill a kernel's arguments, and what the checks
// that the compiler adds to a kernel call.

#pragma once

#include "builtin.h"

// The linker puts these at the two ends of the library.
extern "C" __attribute__((visibility("hidden")))
const char metalsim_image_begin __asm__("__ehdr_start"),
    metalsim_image_end __asm__("_end");

namespace metalsim {

template <typename T>
constexpr Space space_of(device T*) {
  return kDevice;
}

template <typename T>
constexpr Space space_of(constant T*) {
  return kConstant;
}

template <typename T>
constexpr Space space_of(threadgroup T*) {
  return kThreadgroup;
}

template <typename Parameter>
struct Indirect;

template <typename T>
struct Indirect<T*> {
  typedef T Pointee;
  static T* at(Address address) {
    return reinterpret_cast<T*>(address);
  }
};

template <typename T>
struct Indirect<T&> {
  typedef T Pointee;
  static T& at(Address address) {
    return *reinterpret_cast<T*>(address);
  }
};

template <bool InThreadgroup, uint Index>
struct Bound {
  static_assert(Index < kMaxBindings, "Metal binds 31 buffers");

  // Buffers and threadgroup memory are numbered separately.
  static constexpr ulong kBindingBit = 1ul << (Index % 32 + 32 * InThreadgroup);

  template <typename Parameter>
  static constexpr uint kWidthBit = 0;

  template <typename Parameter>
  static Parameter get(const ThreadContext& context) {
    return Indirect<Parameter>::at(
        (InThreadgroup ? context.threadgroup_memory : context.buffers)[Index]);
  }

  template <typename Parameter>
  static void declare() {
    typedef typename Indirect<Parameter>::Pointee T;
    constexpr Space space = space_of(static_cast<T*>(nullptr));
    static_assert(
        InThreadgroup == (space == kThreadgroup),
        "the attribute does not suit the address space");
    metalsim_argument(
        {space,
         Index,
         sizeof(T),
         alignof(T),
         !__is_const(T),
         __is_reference(Parameter)});
  }
};

template <Builtin Name>
struct Given {
  static constexpr ulong kBindingBit = 0;
  static constexpr bool kIsScalar = Name <= thread_index_in_threadgroup;

  template <typename Parameter>
  static constexpr uint kWidthBit = kIsScalar ? 0 : sizeof(Parameter);

  template <typename Parameter>
  static Parameter get(const ThreadContext& context) {
    static_assert(
        __is_same(Parameter, uint) ||
            (!kIsScalar && is_one_of<Parameter, uint2, uint3>),
        "the attribute does not suit the type");
    const uint* value = context.builtins[Name];
    uint3 padded = {value[0], value[1], value[2]};
    Parameter result;
    __builtin_memcpy(&result, &padded, sizeof(result));
    return result;
  }

  template <typename Parameter>
  static void declare() {}
};

template <typename T, uint Number>
T& variable(const char* name) {
  return *reinterpret_cast<T*>(metalsim_variable(name, Number, sizeof(T)));
}

template <typename... Sources>
struct Signature {
  // A sum of bits equals their union only if no bit repeats.
  static_assert(
      (Sources::kBindingBit + ... + 0) == (Sources::kBindingBit | ... | 0),
      "two arguments have the same index");

  template <typename... Parameters>
  static void call(void (*function)(Parameters...), const ThreadContext& c) {
    constexpr uint widths = (Sources::template kWidthBit<Parameters> | ... | 0);
    static_assert(
        (widths & (widths - 1)) == 0,
        "positions and sizes must all have the same number of components");
    function(Sources::template get<Parameters>(c)...);
  }

  template <typename... Parameters>
  static void declare(void (*)(Parameters...)) {
    (Sources::template declare<Parameters>(), ...);
    metalsim_constants(
        Address(&metalsim_image_begin), Address(&metalsim_image_end));
  }
};

} // namespace metalsim

#define metalsim_handler(name, what)                   \
  extern "C" void __ubsan_handle_##name##_abort(       \
      const metalsim::Location* where, ulong, ulong) { \
    metalsim_undefined(what, where);                   \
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
    metalsim_undefined("a remainder with a negative operand", nullptr);
  }
}
