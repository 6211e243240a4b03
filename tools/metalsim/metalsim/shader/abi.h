// The interface between a compiled shader and the executor. The functions are
// the hooks: the shader calls them, and src/ defines them.
//
// This file includes nothing, because shaders have no C++ standard library.

#pragma once

namespace metalsim {

using Address = unsigned long;

constexpr unsigned kMaxBindings = 31;
constexpr unsigned kLanes = 32;

// These are also the numbers of the address spaces in the compiled shader.
enum AddressSpace : unsigned { kDevice = 1, kConstant = 2, kThreadgroup = 3 };

enum AtomicKind : unsigned { kLoad, kStore, kModify };

// The bits of metal::mem_flags.
enum Fence : unsigned { kDeviceFence = 1, kThreadgroupFence = 2 };

// The built-in arguments, named after their attributes. Scalars come first.
enum Builtin : unsigned {
  dispatch_simdgroups_per_threadgroup,
  simdgroup_index_in_threadgroup,
  simdgroups_per_threadgroup,
  thread_execution_width,
  threads_per_simdgroup,
  thread_index_in_simdgroup,
  thread_index_in_threadgroup,
  dispatch_threads_per_threadgroup,
  thread_position_in_grid,
  thread_position_in_threadgroup,
  threadgroup_position_in_grid,
  threadgroups_per_grid,
  threads_per_grid,
  threads_per_threadgroup,
  kBuiltinCount,
};

struct ThreadContext {
  const Address* buffers;
  const Address* threadgroup_memory;
  unsigned builtins[kBuiltinCount][3];
};

// A pointer or reference that a kernel takes, and the type that it points to.
struct Argument {
  AddressSpace space;
  unsigned index;
  unsigned long size;
  unsigned long alignment;
  bool writable;
  bool is_reference;
};

// What each lane passed to a SIMD function.
struct LaneValues {
  unsigned long bits[kLanes];
  unsigned active;
};

// How clang's sanitizer describes a place in the source.
struct Location {
  const char* file;
  unsigned line;
};

} // namespace metalsim

extern "C" {

// Before a dispatch, a kernel declares its arguments and where its own
// program-scope constants lie.
void metalsim_declare_argument(const metalsim::Argument& argument);
void metalsim_declare_constants(metalsim::Address begin, metalsim::Address end);

// The address of a variable that a kernel declares in threadgroup memory.
metalsim::Address metalsim_threadgroup_variable(
    const char* name,
    unsigned number,
    unsigned long size);

// Precedes every plain load and store outside a thread's own memory.
void metalsim_access(
    metalsim::Address address,
    unsigned long size,
    unsigned long alignment,
    metalsim::AddressSpace space,
    unsigned is_write);

// Precedes every atomic. Other threads may run before it returns.
void metalsim_atomic(
    metalsim::Address address,
    metalsim::AddressSpace space,
    metalsim::AtomicKind kind);

// Decides a weak compare-exchange, which may fail although the values match.
bool metalsim_compare_exchange_succeeds(bool matches);

// Waits for the SIMD group, and returns the `bits` of every lane. `line`
// identifies the call. All lanes must pass the same `uniform`, such as a
// shuffle's mask. `source_lane` is the lane that a shuffle reads, or -1 for a
// reduction.
const metalsim::LaneValues* metalsim_simd_exchange(
    unsigned long bits,
    int source_lane,
    unsigned uniform,
    unsigned line);

unsigned metalsim_lane();

void metalsim_barrier(unsigned fences, unsigned line);

// Fails the dispatch. `where` may be null.
[[noreturn]] void metalsim_undefined_behavior(
    const char* what,
    const metalsim::Location* where);
}
