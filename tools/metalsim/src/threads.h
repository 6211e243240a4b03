// The state of the running threads, which the executor and the hooks share.

#pragma once

#include <deque>
#include <map>
#include <random>

#include "fiber.h"
#include "launch.h"
#include "state.h"

namespace metalsim {

struct Thread;

/** Threads that must all reach the same call before any of them continues. */
struct SyncPoint {
  std::vector<Thread*> waiting;
  size_t unfinished = 0;
  unsigned line = 0;
};

struct SimdGroup : SyncPoint {
  // The values passed to the current SIMD call, and to the last complete one.
  LaneValues arriving{};
  LaneValues complete{};
  unsigned uniform = 0;
};

constexpr size_t kMaxVariables = 256;

/** A variable that a kernel declares in threadgroup memory. */
struct Variable {
  explicit Variable(size_t size)
      : bytes(size),
        memory(reinterpret_cast<Address>(bytes.data()), size, false) {
    memory.is_writable = true;
  }

  std::vector<unsigned char> bytes;
  Memory memory;
};

struct Threadgroup : SyncPoint {
  const Launch* launch;
  // Distinct for each threadgroup of a run.
  uint32_t id;
  size_t size;
  // Both are indexed by AddressSpace. An epoch is the number of barriers on
  // that space that the threadgroup has passed.
  std::array<std::vector<Region>, 4> regions;
  std::array<uint32_t, 4> epochs;
  std::array<std::vector<unsigned char>, kMaxBindings> bytes;
  std::array<std::optional<Memory>, kMaxBindings> memory;
  std::array<Address, kMaxBindings> memory_addresses{};
  std::map<unsigned, Variable> variables;
  std::vector<SimdGroup> simd_groups;
  std::vector<std::unique_ptr<Thread>> threads;
};

/** The values at a thread's last few addresses, to detect spinning. */
struct RecentValues {
  static constexpr int kSize = 4;

  Address addresses[kSize] = {};
  uint32_t values[kSize] = {};
  unsigned oldest = 0;
  // The number of consecutive accesses that saw an unchanged value.
  unsigned repeats = 0;
};

struct Thread {
  Thread(void (*body)(), size_t id) : fiber(body, id) {}

  unsigned builtin(Builtin name, int axis = 0) const {
    return context.builtins[name][axis];
  }

  ThreadContext context;
  Threadgroup* group;
  SimdGroup* simd_group;
  RecentValues recent_values;
  uint64_t device_accesses;
  Fiber fiber;
};

/** One call of execute(). */
struct Run {
  Schedule schedule;
  std::mt19937_64 random;
  std::deque<Thread*> ready;
  Thread* current = nullptr;
  Counts counts;
  std::string error;
};

inline Run* run;

/** Wakes the waiting lanes, if every unfinished lane has arrived. */
void release_if_complete(SimdGroup& simd_group);

template <typename... Parts>
std::string message(const Thread& thread, const Parts&... parts) {
  auto* position = thread.context.builtins[threadgroup_position_in_grid];
  std::ostringstream name;
  name << "thread " << thread.builtin(thread_index_in_threadgroup)
       << " of threadgroup (" << position[0] << ", " << position[1] << ", "
       << position[2] << ") ";
  return message(*thread.group->launch->dispatch, name.str(), parts...);
}

/**
 * Reports a fault in the current thread. An exception cannot pass through a
 * shader's stack frames, so this abandons the fiber, and the executor throws.
 */
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  run->error = message(*run->current, parts...);
  run->current->fiber.suspend();
  __builtin_unreachable();
}

} // namespace metalsim
