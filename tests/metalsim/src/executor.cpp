// Runs threads as fibers, and checks and counts what they do.

#include "executor.h"

#include <algorithm>
#include <deque>
#include <random>
#include <sstream>

#include "fiber.h"
#include "state.h"

namespace metalsim {

namespace {

constexpr size_t kGroupsInFlight = 4;
constexpr size_t kMaxThreadgroupBytes = 32 << 10;
constexpr unsigned kSpuriousFailureOneIn = 4;
constexpr unsigned char kGarbage = 0xa5;

/** Memory that a kernel's argument gives it. */
struct Region {
  Space space;
  unsigned index;
  Address begin;
  Address end;
  bool writable;
};

/** A dispatch whose arguments have been checked. */
struct Launch {
  const Dispatch* dispatch;
  std::array<Address, kMaxBindings> buffers{};
  std::vector<Region> regions;
};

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
};

struct Group : Meeting {
  const Launch* launch;
  std::vector<Region> regions;
  std::array<std::vector<unsigned char>, kMaxBindings> memory;
  std::array<Address, kMaxBindings> memory_addresses{};
  std::vector<SimdGroup> simd_groups;
  std::vector<std::unique_ptr<Thread>> threads;
};

void thread_body();

struct Thread {
  explicit Thread(size_t serial) : fiber(thread_body, serial) {}

  ThreadContext context;
  Group* group;
  SimdGroup* simd_group;
  Fiber fiber;
};

/** One call of execute(). */
struct Run {
  Schedule schedule;
  std::mt19937_64 random;
  std::deque<Thread*> ready;
  Thread* current = nullptr;
  Launch* declaring = nullptr;
  Counts counts;
  std::string error;
};

Run* run;

template <typename... Parts>
std::string message(const Dispatch& dispatch, const Parts&... parts) {
  std::ostringstream text;
  ((text << "[metalsim] " << dispatch.kernel->name << ": ") << ... << parts);
  return text.str();
}

// Exceptions cannot cross a shader's frames, so the fiber is abandoned.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  auto& thread = *run->current;
  auto* position = thread.context.threadgroup_position_in_grid;
  run->error = message(
      *thread.group->launch->dispatch,
      "thread ",
      thread.context.thread_index_in_threadgroup,
      " of threadgroup (",
      position[0],
      ", ",
      position[1],
      ", ",
      position[2],
      ") ",
      parts...);
  thread.fiber.suspend();
  __builtin_unreachable();
}

const char* kind_of(Space space) {
  return space == kThreadgroup ? "threadgroup memory " : "buffer ";
}

[[noreturn]] void fail_access(Address address, Space space, bool is_write) {
  const Region* nearest = nullptr;
  auto distance = [&](const Region& r) {
    return address < r.begin ? r.begin - address
                             : address - std::min(address, r.end - 1);
  };
  for (auto& region : run->current->group->regions) {
    if (region.space == space &&
        (!nearest || distance(region) < distance(*nearest))) {
      nearest = &region;
    }
  }
  auto* verb = is_write ? "writes " : "reads ";
  if (!nearest) {
    fail(verb, "memory that no argument gives it");
  }
  bool read_only = is_write && !nearest->writable && distance(*nearest) == 0;
  fail(
      verb,
      read_only ? "to an input" : "out of bounds",
      ", at byte ",
      static_cast<long>(address - nearest->begin),
      " of ",
      nearest->end - nearest->begin,
      " in ",
      kind_of(space),
      nearest->index);
}

void check_access(
    Address address,
    size_t size,
    size_t alignment,
    Space space,
    bool is_write) {
  for (auto& region : run->current->group->regions) {
    if (region.space == space && address >= region.begin &&
        address < region.end && size <= region.end - address &&
        (region.writable || !is_write)) {
      if (address & (alignment - 1)) {
        fail("makes a misaligned access to ", kind_of(space), region.index);
      }
      return;
    }
  }
  fail_access(address, space, is_write);
}

void make_ready(Meeting& meeting) {
  run->ready.insert(
      run->ready.end(), meeting.waiting.begin(), meeting.waiting.end());
  meeting.waiting.clear();
}

bool all_arrived(const Meeting& meeting) {
  return !meeting.waiting.empty() && meeting.waiting.size() == meeting.live;
}

void release_if_complete(SimdGroup& simd_group) {
  if (all_arrived(simd_group)) {
    simd_group.complete = simd_group.arriving;
    simd_group.arriving.active = 0;
    make_ready(simd_group);
  }
}

void arrive(Meeting& meeting, unsigned line, const char* what) {
  if (!meeting.waiting.empty() && meeting.line != line) {
    fail(
        "reaches the ",
        what,
        " on line ",
        line,
        " while others wait on line ",
        meeting.line);
  }
  meeting.line = line;
  meeting.waiting.push_back(run->current);
}

void thread_body() {
  auto& thread = *run->current;
  thread.group->launch->dispatch->kernel->run(thread.context);
  --thread.group->live;
  --thread.simd_group->live;
  release_if_complete(*thread.simd_group);
}

Launch checked_launch(const Dispatch& dispatch) {
  Launch launch{&dispatch};
  run->declaring = &launch;
  dispatch.kernel->declare_arguments();
  size_t threadgroup_bytes = 0;
  for (auto bytes : dispatch.threadgroup_bytes) {
    threadgroup_bytes += bytes;
  }
  if (threadgroup_bytes > kMaxThreadgroupBytes) {
    run->error = message(
        dispatch,
        threadgroup_bytes,
        " bytes of threadgroup memory is too many");
  }
  if (!run->error.empty()) {
    throw std::runtime_error(run->error);
  }
  return launch;
}

void start_group(Group& group, const Launch& launch, size_t number) {
  auto& dispatch = *launch.dispatch;
  group.launch = &launch;
  group.live = dispatch.threads;
  group.waiting.clear();
  group.regions = launch.regions;
  for (auto& region : group.regions) {
    if (region.space == kThreadgroup) {
      auto& memory = group.memory[region.index];
      memory.assign(dispatch.threadgroup_bytes[region.index], kGarbage);
      region.begin = reinterpret_cast<Address>(memory.data());
      region.end = region.begin + memory.size();
      group.memory_addresses[region.index] = region.begin;
    }
  }
  group.simd_groups.assign((dispatch.threads + kLanes - 1) / kLanes, {});
  while (group.threads.size() < dispatch.threads) {
    group.threads.push_back(std::make_unique<Thread>(group.threads.size()));
  }

  auto& grid = dispatch.grid;
  for (unsigned i = 0; i < dispatch.threads; ++i) {
    auto& thread = *group.threads[i];
    thread.context = {
        launch.buffers.data(),
        group.memory_addresses.data(),
        {static_cast<unsigned>(number % grid[0]),
         static_cast<unsigned>(number / grid[0] % grid[1]),
         static_cast<unsigned>(number / grid[0] / grid[1])},
        i,
        i % kLanes};
    thread.group = &group;
    thread.simd_group = &group.simd_groups[i / kLanes];
    ++thread.simd_group->live;
    thread.fiber.rewind();
    run->ready.push_back(&thread);
  }
  ++run->counts.threadgroups;
}

Thread* take_ready_thread() {
  auto& ready = run->ready;
  if (run->schedule == Schedule::Random) {
    std::swap(ready.front(), ready[run->random() % ready.size()]);
  }
  bool newest = run->schedule == Schedule::Reverse;
  auto* thread = newest ? ready.back() : ready.front();
  newest ? ready.pop_back() : ready.pop_front();
  return thread;
}

/** Every threadgroup of `launches`, the first to start last. */
auto group_order(const std::vector<Launch>& launches) {
  std::vector<std::pair<const Launch*, size_t>> order;
  for (auto& launch : launches) {
    auto& grid = launch.dispatch->grid;
    for (size_t number = 0; number < grid[0] * grid[1] * grid[2]; ++number) {
      order.emplace_back(&launch, number);
    }
  }
  if (run->schedule == Schedule::Random) {
    std::shuffle(order.begin(), order.end(), run->random);
  } else if (run->schedule != Schedule::Reverse) {
    std::reverse(order.begin(), order.end());
  }
  return order;
}

void run_groups(const std::vector<Launch>& launches) {
  static auto& groups = *new std::array<Group, kGroupsInFlight>;
  auto pending = group_order(launches);
  auto refill = [&](Group& group) {
    group.live = 0;
    if (!pending.empty()) {
      start_group(group, *pending.back().first, pending.back().second);
      pending.pop_back();
    }
  };
  std::for_each(groups.begin(), groups.end(), refill);

  while (!run->ready.empty()) {
    auto* thread = run->current = take_ready_thread();
    thread->fiber.resume();
    if (!run->error.empty()) {
      throw std::runtime_error(run->error);
    }
    if (thread->group->live == 0) {
      refill(*thread->group);
    }
  }
  for (auto& group : groups) {
    if (group.live > 0) {
      throw std::runtime_error(message(
          *group.launch->dispatch,
          "only some threads reach the barrier on line ",
          group.line));
    }
  }
}

void add_to_open_counters(const Counts& counts) {
  for (auto& counters : state().open_counters) {
    counters.dispatches += counts.dispatches;
    counters.threadgroups += counts.threadgroups;
    counters.device_atomics += counts.device_atomics;
    counters.cas_retries += counts.cas_retries;
    counters.simd_ops += counts.simd_ops;
    counters.device_bytes += counts.device_bytes;
  }
}

} // namespace

void execute(const std::vector<Dispatch>& dispatches) {
  std::lock_guard lock(state().mutex);
  auto& settings = state().settings;
  // Seeded anew each time, so that a failure repeats without its history.
  Run this_run{settings.schedule, std::mt19937_64(settings.seed)};
  run = &this_run;

  std::vector<Launch> launches;
  for (auto& dispatch : dispatches) {
    launches.push_back(checked_launch(dispatch));
  }
  run->counts.dispatches = launches.size();
  run_groups(launches);
  add_to_open_counters(run->counts);
}

} // namespace metalsim

using namespace metalsim;

void metalsim_argument(
    Space space,
    unsigned index,
    unsigned long size,
    unsigned long alignment,
    bool writable) {
  auto& launch = *run->declaring;
  auto& dispatch = *launch.dispatch;
  auto reject = [&](const char* fault) {
    run->error = message(dispatch, kind_of(space), index, " ", fault);
  };
  if (space == kThreadgroup) {
    if (dispatch.threadgroup_bytes[index] < size) {
      return reject("has no length");
    }
    return launch.regions.push_back({space, index, 0, 0, writable});
  }
  auto& binding = dispatch.buffers[index];
  if (!binding) {
    return reject("is not bound");
  }
  if (binding->memory.expired()) {
    return reject("was freed before the dispatch ran");
  }
  if (binding->origin % alignment || binding->end - binding->origin < size) {
    return reject("is too short or misaligned for its type");
  }
  launch.buffers[index] = binding->origin;
  writable = writable && binding->is_output;
  launch.regions.push_back(
      {space, index, binding->begin, binding->end, writable});
}

void metalsim_access(
    Address address,
    unsigned long size,
    unsigned long alignment,
    Space space,
    unsigned is_write) {
  check_access(address, size, alignment, space, is_write);
  if (space == kDevice) {
    run->counts.device_bytes += size;
  }
}

void metalsim_atomic(Address address, Space space, Atomic kind) {
  constexpr size_t bytes = sizeof(uint32_t);
  check_access(address, bytes, bytes, space, kind != kLoad);
  if (space == kDevice) {
    run->counts.device_bytes += kind == kModify ? 2 * bytes : bytes;
  }
  if (space == kDevice && kind == kModify) {
    ++run->counts.device_atomics;
    for (auto& counters : state().open_counters) {
      counters.hottest_address = std::max(
          counters.hottest_address, ++counters.atomics_by_word[address]);
    }
  }
  if (run->schedule == Schedule::Random ||
      run->schedule == Schedule::Lockstep) {
    run->ready.push_back(run->current);
    run->current->fiber.suspend();
  }
}

bool metalsim_swap_succeeds(bool matches) {
  bool succeeds = matches && run->random() % kSpuriousFailureOneIn != 0;
  run->counts.cas_retries += !succeeds;
  return succeeds;
}

const Lanes*
metalsim_exchange(unsigned long bits, int source_lane, unsigned line) {
  auto& thread = *run->current;
  auto& simd_group = *thread.simd_group;
  auto lane = thread.context.thread_index_in_simdgroup;
  ++run->counts.simd_ops;
  arrive(simd_group, line, "SIMD function");
  simd_group.arriving.bits[lane] = bits;
  simd_group.arriving.active |= 1u << lane;
  release_if_complete(simd_group);
  thread.fiber.suspend();

  // `complete` stays as it is until this lane has arrived at another call.
  auto& lanes = simd_group.complete;
  if (source_lane >= 0 &&
      (source_lane >= int{kLanes} || !(lanes.active >> source_lane & 1))) {
    fail("shuffles from inactive lane ", source_lane, " on line ", line);
  }
  return &lanes;
}

unsigned metalsim_lane() {
  return run->current->context.thread_index_in_simdgroup;
}

void metalsim_barrier(unsigned line) {
  auto& thread = *run->current;
  auto& group = *thread.group;
  arrive(group, line, "barrier");
  // Metal excuses threads that have returned. We do not.
  if (group.waiting.size() == group.launch->dispatch->threads) {
    make_ready(group);
  }
  thread.fiber.suspend();
}
