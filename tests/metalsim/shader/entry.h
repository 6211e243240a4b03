// How the generated entry points fill a kernel's arguments.

#pragma once

#include <metal_stdlib>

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
    metalsim_argument(space, Index, sizeof(T), alignof(T), !__is_const(T));
  }
};

template <auto Member>
struct Builtin {
  template <typename Parameter>
  static Parameter get(const ThreadContext& context) {
    return convert(context.*Member);
  }

  template <typename Parameter>
  static void declare() {}

  static uint convert(uint value) {
    return value;
  }

  static uint3 convert(const uint* value) {
    return uint3{value[0], value[1], value[2]};
  }
};

template <typename... Sources>
struct Signature {
  template <typename... Parameters>
  static void call(void (*function)(Parameters...), const ThreadContext& c) {
    function(Sources::template get<Parameters>(c)...);
  }

  template <typename... Parameters>
  static void declare(void (*)(Parameters...)) {
    (Sources::template declare<Parameters>(), ...);
  }
};

} // namespace metalsim
