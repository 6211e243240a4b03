// Included before every shader. It has the templates with which the entry
// points from compiler/entry_points.py fill a kernel's arguments.

#pragma once

#include "builtin.h"

// The linker puts these at the two ends of the library.
extern "C" __attribute__((visibility("hidden")))
const char metalsim_image_begin __asm__("__ehdr_start"),
    metalsim_image_end __asm__("_end");

namespace metalsim {

template <typename T>
constexpr AddressSpace space_of(device T*) {
  return kDevice;
}

template <typename T>
constexpr AddressSpace space_of(constant T*) {
  return kConstant;
}

template <typename T>
constexpr AddressSpace space_of(threadgroup T*) {
  return kThreadgroup;
}

template <typename Parameter>
struct PointerOrReference;

template <typename T>
struct PointerOrReference<T*> {
  typedef T Pointee;
  static T* at(Address address) {
    return reinterpret_cast<T*>(address);
  }
};

template <typename T>
struct PointerOrReference<T&> {
  typedef T Pointee;
  static T& at(Address address) {
    return *reinterpret_cast<T*>(address);
  }
};

// An argument marked [[buffer(Index)]] or [[threadgroup(Index)]].
template <bool InThreadgroup, uint Index>
struct BoundArgument {
  static_assert(Index < kMaxBindings, "Metal binds 31 buffers");

  // Buffers and threadgroup memory are numbered separately.
  static constexpr ulong kBindingBit = 1ul << (Index % 32 + 32 * InThreadgroup);

  template <typename Parameter>
  static constexpr uint kWidthBit = 0;

  template <typename Parameter>
  static Parameter get(const ThreadContext& context) {
    return PointerOrReference<Parameter>::at(
        (InThreadgroup ? context.threadgroup_memory : context.buffers)[Index]);
  }

  template <typename Parameter>
  static void declare() {
    typedef typename PointerOrReference<Parameter>::Pointee T;
    constexpr AddressSpace space = space_of(static_cast<T*>(nullptr));
    static_assert(
        InThreadgroup == (space == kThreadgroup),
        "the attribute does not suit the address space");
    metalsim_declare_argument(
        {space,
         Index,
         sizeof(T),
         alignof(T),
         !__is_const(T),
         __is_reference(Parameter)});
  }
};

// An argument such as [[thread_position_in_grid]].
template <Builtin Name>
struct BuiltinArgument {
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

// See compiler/threadgroup_variables.py.
template <typename T, uint Number, typename Char>
T& variable(Char* name) {
  // In OpenCL, a string is in the constant address space.
  auto* text = reinterpret_cast<const char*>(Address(name));
  return *reinterpret_cast<T*>(
      metalsim_threadgroup_variable(text, Number, sizeof(T)));
}

template <typename... Arguments>
struct Signature {
  // A sum of bits equals their union only if no bit repeats.
  static_assert(
      (Arguments::kBindingBit + ... + 0) == (Arguments::kBindingBit | ... | 0),
      "two arguments have the same index");

  template <typename... Parameters>
  static void call(void (*function)(Parameters...), const ThreadContext& c) {
    // Each width is a power of two, so two different ones set two bits.
    constexpr uint widths =
        (Arguments::template kWidthBit<Parameters> | ... | 0);
    static_assert(
        (widths & (widths - 1)) == 0,
        "positions and sizes must all have the same number of components");
    function(Arguments::template get<Parameters>(c)...);
  }

  template <typename... Parameters>
  static void declare(void (*)(Parameters...)) {
    (Arguments::template declare<Parameters>(), ...);
    metalsim_declare_constants(
        Address(&metalsim_image_begin), Address(&metalsim_image_end));
  }
};

} // namespace metalsim
