// The threads in flight, which the scheduler and the shaders' hooks share.

#pragma once

#include <deque>
#include <map>
#include <random>

#include "fiber.h"
#include "launch.h"
#include "state.h"

namespace metalsim {

struct Thread;

/** Threads that must all arrive at the same call before any goes on. */
struct Meeting {
  std::vector<Thread*> waiting;
  size_t live = 0;
  unsigned line = 0;
};

struct SimdGroup : Meeting {
  Lanes arriving{};
  Lanes complete{};
  unsigned uniform = 0;
};

constexpr size_t kMaxVariables = 256;

/** One that a kernel declares in threadgroup memory. */
struct Variable {
  explicit Variable(size_t size)
      : bytes(size),
        memory(reinterpret_cast<Address>(bytes.data()), size, false) {
    memory.is_writable = true;
  }

  std::vector<unsigned char> bytes;
  Memory memory;
};

struct Group : Meeting {
  const Launch* launch;
  // Distinct for each threadgroup of a run.
  uint32_t serial;
  size_t size;
  // Both by Space. An epoch counts the barriers that order that space.
  std::array<std::vector<Region>, 4> regions;
  std::array<uint32_t, 4> epochs;
  std::array<std::vector<unsigned char>, kMaxBindings> bytes;
  std::array<std::optional<Memory>, kMaxBindings> memory;
  std::array<Address, kMaxBindings> memory_addresses{};
  std::map<unsigned, Variable> variables;
  std::vector<SimdGroup> simd_groups;
  std::vector<std::unique_ptr<Thread>> threads;
};

/** What a thread found at the last few places that it used. */
struct Sightings {
  static constexpr int kPlaces = 4;

  Address addresses[kPlaces] = {};
  uint32_t values[kPlaces] = {};
  unsigned oldest = 0;
  // Uses in a row that showed the thread nothing new.
  unsigned repeats = 0;
};

struct Thread {
  Thread(void (*body)(), size_t serial) : fiber(body, serial) {}

  unsigned builtin(Builtin name, int side = 0) const {
    return context.builtins[name][side];
  }

  ThreadContext context;
  Group* group;
  SimdGroup* simd_group;
  Sightings sightings;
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

/** Lets the lanes that wait go on, if no other live lane is still to come. */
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

/** Exceptions cannot cross a shader's frames, so the fiber is abandoned. */
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  run->error = message(*run->current, parts...);
  run->current->fiber.suspend();
  __builtin_unreachable();
}

} // namespace metalsim
