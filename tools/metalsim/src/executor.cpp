// Runs each GPU thread as a fiber, in the order that the schedule picks.

#include <algorithm>

#include "m1/executor.h"
#include "threads.h"

namespace metalsim {

namespace {

void thread_body() {
  auto& thread = *run->current;
  thread.group->launch->dispatch->kernel->run(thread.context);
  --thread.group->unfinished;
  --thread.simd_group->unfinished;
  release_if_complete(*thread.simd_group);
}

void set_up_memory(Threadgroup& group) {
  for (auto& regions : group.regions) {
    regions.clear();
  }
  group.variables.clear();
  // A suspended thread may point into this vector, so it must never reallocate.
  group.regions[kThreadgroup].reserve(kMaxBindings + kMaxVariables);
  for (auto region : group.launch->regions) {
    if (region.space == kThreadgroup) {
      auto& bytes = group.bytes[region.index];
      bytes.resize(group.launch->dispatch->threadgroup_bytes[region.index]);
      region.begin = reinterpret_cast<Address>(bytes.data());
      region.end = region.begin + bytes.size();
      region.memory = &group.memory[region.index].emplace(
          region.begin, bytes.size(), false);
      region.memory->is_writable = true;
      group.memory_addresses[region.index] = region.begin;
    }
    group.regions[region.space].push_back(region);
  }
}

void start_group(Threadgroup& group, const Launch& launch, size_t number) {
  auto& dispatch = *launch.dispatch;
  auto position = unravel(number, dispatch.groups());
  auto shape = dispatch.shape_of(position);
  group.launch = &launch;
  group.id = run->counts.threadgroups++;
  group.size = group.unfinished = shape[0] * shape[1] * shape[2];
  group.epochs = {};
  group.waiting.clear();
  group.simd_groups.assign((group.size + kLanes - 1) / kLanes, {});
  set_up_memory(group);

  ThreadContext shared{launch.buffers.data(), group.memory_addresses.data()};
  dispatch.fill_builtins(shared.builtins);
  shared.builtins[simdgroups_per_threadgroup][0] = group.simd_groups.size();
  for (int s = 0; s < 3; ++s) {
    shared.builtins[threadgroup_position_in_grid][s] = position[s];
    shared.builtins[threads_per_threadgroup][s] = shape[s];
  }

  for (unsigned i = 0; i < group.size; ++i) {
    if (i == group.threads.size()) {
      group.threads.push_back(std::make_unique<Thread>(thread_body, i));
    }
    auto& thread = *group.threads[i];
    thread.context = shared;
    auto& builtins = thread.context.builtins;
    builtins[simdgroup_index_in_threadgroup][0] = i / kLanes;
    builtins[thread_index_in_simdgroup][0] = i % kLanes;
    builtins[thread_index_in_threadgroup][0] = i;
    auto offset = unravel(i, shape);
    for (int s = 0; s < 3; ++s) {
      builtins[thread_position_in_grid][s] =
          position[s] * dispatch.group[s] + offset[s];
      builtins[thread_position_in_threadgroup][s] = offset[s];
    }
    thread.group = &group;
    thread.simd_group = &group.simd_groups[i / kLanes];
    ++thread.simd_group->unfinished;
    thread.recent_values = {};
    thread.device_accesses = 0;
    thread.fiber.rewind();
    run->ready.push_back(&thread);
  }
  if (run->schedule == Schedule::Reverse) {
    // Threads are taken from the back, and older threadgroups go first.
    auto& ready = run->ready;
    std::rotate(ready.begin(), ready.end() - group.size, ready.end());
  }
}

Thread* take_ready_thread() {
  auto& ready = run->ready;
  // Most of a switch is cache misses. So if many threads are ready, each is
  // drawn two turns early, and its memory is loaded meanwhile.
  size_t early = ready.size() > 2 * kLanes ? 2 : 0;
  if (run->schedule == Schedule::Random) {
    size_t drawn = early + run->random() % (ready.size() - early);
    std::swap(ready[early], ready[drawn]);
  }
  if (early) {
    for (size_t byte = 0; byte < sizeof(Thread); byte += 64) {
      __builtin_prefetch(reinterpret_cast<char*>(ready[early]) + byte);
    }
    ready[1]->fiber.prefetch();
  }
  bool newest = run->schedule == Schedule::Reverse;
  auto* thread = newest ? ready.back() : ready.front();
  newest ? ready.pop_back() : ready.pop_front();
  return thread;
}

/** Every threadgroup of `launches`. They start from the back. */
auto group_order(const std::vector<Launch>& launches) {
  std::vector<std::pair<const Launch*, size_t>> order;
  for (auto& launch : launches) {
    auto [x, y, z] = launch.dispatch->groups();
    for (size_t number = 0; number < x * y * z; ++number) {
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
  static auto& groups = *new std::array<Threadgroup, kConcurrentThreadgroups>;
  auto pending = group_order(launches);
  auto refill = [&](Threadgroup& group) {
    group.unfinished = 0;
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
      throw Fault(run->error);
    }
    if (thread->group->unfinished == 0) {
      refill(*thread->group);
    }
  }
  for (auto& group : groups) {
    if (group.unfinished > 0) {
      throw Fault(message(
          *group.waiting.at(0),
          "waits at the barrier on line ",
          group.line,
          ", which only some threads reach"));
    }
  }
}

template <typename Visit>
void for_each_buffer(const std::vector<Launch>& launches, Visit visit) {
  for (auto& launch : launches) {
    for (auto& region : launch.regions) {
      if (region.memory) {
        visit(region);
      }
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
    counters.threadgroup_atomics += counts.threadgroup_atomics;
    counters.instructions += counts.instructions;
    counters.cache_lines += counts.cache_lines;
    counters.cycles += counts.cycles;
    counters.memory_waits += counts.memory_waits;
    counters.threadgroup_conflicts += counts.threadgroup_conflicts;
    counters.busiest_thread =
        std::max(counters.busiest_thread, counts.busiest_thread);
  }
}

} // namespace

void execute(const std::vector<Dispatch>& dispatches) {
  std::lock_guard lock(state().mutex);
  auto& settings = state().settings;
  // Each run is seeded afresh, so a failure reproduces without the runs before
  // it.
  Run this_run{settings.schedule, std::mt19937_64(settings.seed)};
  run = &this_run;

  std::vector<Launch> launches(dispatches.begin(), dispatches.end());
  for_each_buffer(launches, [](auto& region) {
    region.memory->is_writable |= region.writable;
  });
  run->counts.dispatches = launches.size();
  if (settings.m1) {
    for (auto& launch : launches) {
      add_to_open_counters(m1::execute(launch, run->schedule, run->random));
    }
  } else {
    run_groups(launches);
  }
  for_each_buffer(
      launches, [](auto& region) { region.memory->forget_accesses(); });
  add_to_open_counters(run->counts);
}

} // namespace metalsim
