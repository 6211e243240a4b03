// The M1 counterpart of shader/entry.h: it fills a kernel's arguments.

#pragma once

#include <metal_stdlib>

#include "../table.h"

__attribute__((const)) size_t __spirv_BuiltInGlobalInvocationId(int),
    __spirv_BuiltInLocalInvocationId(int), __spirv_BuiltInWorkgroupId(int),
    __spirv_BuiltInWorkgroupSize(int), __spirv_BuiltInLocalInvocationIndex();
__attribute__((const)) uint __spirv_BuiltInSubgroupId(),
    __spirv_BuiltInSubgroupLocalInvocationId(), __spirv_BuiltInNumSubgroups();

namespace metalsim {

struct M1Context {
  constant m1::Table* table;
  threadgroup uchar* threadgroup_memory;
};

template <typename T>
struct PointerOrReference;

template <typename T>
struct PointerOrReference<T*> {
  template <typename Base>
  static T* at(Base base) {
    return reinterpret_cast<T*>(base);
  }
};

template <typename T>
struct PointerOrReference<T&> {
  template <typename Base>
  static T& at(Base base) {
    return *reinterpret_cast<T*>(base);
  }
};

template <bool InThreadgroup, uint Index>
struct BoundArgument {
  template <typename Parameter>
  static Parameter get(const M1Context& c) {
    if constexpr (InThreadgroup) {
      return PointerOrReference<Parameter>::at(
          c.threadgroup_memory + c.table->threadgroup_offsets[Index]);
    } else {
      return PointerOrReference<Parameter>::at(c.table->buffers[Index]);
    }
  }
};

template <Builtin Name>
struct BuiltinArgument {
  static uint along(int axis, const M1Context& c) {
    switch (Name) {
      case simdgroup_index_in_threadgroup:
        return __spirv_BuiltInSubgroupId();
      case simdgroups_per_threadgroup:
        return __spirv_BuiltInNumSubgroups();
      case thread_index_in_simdgroup:
        return __spirv_BuiltInSubgroupLocalInvocationId();
      case thread_index_in_threadgroup:
        return __spirv_BuiltInLocalInvocationIndex();
      case thread_position_in_grid:
        return __spirv_BuiltInGlobalInvocationId(axis);
      case thread_position_in_threadgroup:
        return __spirv_BuiltInLocalInvocationId(axis);
      case threadgroup_position_in_grid:
        return __spirv_BuiltInWorkgroupId(axis);
      case threads_per_threadgroup:
        return __spirv_BuiltInWorkgroupSize(axis);
      default:
        return c.table->builtins[Name][axis];
    }
  }

  template <typename Parameter>
  static Parameter get(const M1Context& c) {
    if constexpr (is_one_of<Parameter, uint3>) {
      return {along(0, c), along(1, c), along(2, c)};
    } else if constexpr (is_one_of<Parameter, uint2>) {
      return {along(0, c), along(1, c)};
    } else {
      return along(0, c);
    }
  }
};

template <typename T, uint Number>
T storage [[clang::loader_uninitialized]];

template <typename T, uint Number>
T& variable(const char*) {
  return storage<T, Number>;
}

template <typename... Arguments>
struct Signature {
  template <typename... Parameters>
  static void call(void (*function)(Parameters...), const M1Context& c) {
    function(Arguments::template get<Parameters>(c)...);
  }

  template <typename Function>
  static void declare(Function) {}
};

} // namespace metalsim

#define ThreadContext M1Context

// Mesa drops the arguments that a kernel does not use, which would move the
// rest. So the table comes first, and the executor passes 0 for all after it.
#define metalsim_entry(run)                                             \
  extern "C" __attribute__((flatten)) void entry(                       \
      constant metalsim::m1::Table* table, threadgroup uchar* memory) { \
    run({table, memory});                                               \
  }
