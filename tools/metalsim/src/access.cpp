// The hooks that a shader calls before it accesses memory, and when it does
// something undefined. They check each access and count it.

#include <algorithm>
#include <cstring>
#include <utility>

#include "threads.h"

namespace metalsim {

namespace {

constexpr unsigned kSpuriousFailureOneIn = 4;
// A thread that keeps reading the same values may be waiting for another
// thread, and Metal does not promise to run that one. So after a few repeats
// the thread is no longer preempted, and it must finish on its own.
constexpr unsigned kRepeatsToRunAlone = 2;
constexpr unsigned kRepeatsToGiveUp = 1 << 16;

struct Access {
  Address address;
  size_t size;
  AddressSpace space;
  AccessKind kind;
  bool reads;
  bool writes;
};

template <typename... Parts>
[[noreturn]] void
fail_at(const Access& access, const Region& region, const Parts&... fault) {
  fail(
      access.kind == kAtomic ? "atomically " : "",
      access.writes ? "writes" : "reads",
      " byte ",
      static_cast<long>(access.address - region.begin),
      " of ",
      region.end - region.begin,
      " in ",
      region.variable ? region.variable
                      : argument_name(region.space, region.index),
      ": ",
      fault...);
}

[[noreturn]] void fail_outside(const Access& access) {
  auto& regions = run->current->group->regions[access.space];
  if (regions.empty()) {
    fail("uses memory that no argument gives it");
  }
  auto distance = [&](const Region& r) {
    auto at = access.address;
    return at < r.begin ? r.begin - at : at - std::min(at, r.end - 1);
  };
  auto& nearest = *std::ranges::min_element(regions, {}, distance);
  bool read_only = access.writes && !nearest.writable && distance(nearest) == 0;
  fail_at(access, nearest, read_only ? "it is an input" : "out of bounds");
}

const Region* find_region(const Access& access, size_t alignment) {
  for (auto& region : run->current->group->regions[access.space]) {
    // An array's last bytes may share their word with its buffer's padding.
    bool is_padded = access.kind == kAtomic && region.memory &&
        region.memory->contains(access.address, access.size);
    if (access.address >= region.begin && access.address < region.end &&
        (access.size <= region.end - access.address || is_padded) &&
        (region.writable || !access.writes)) {
      if (access.address & (alignment - 1)) {
        fail_at(access, region, "misaligned");
      }
      return &region;
    }
  }
  return nullptr;
}

// Races between dispatches are judged by whole buffers and how they are bound,
// since that is how MLX decides where to put barriers.
void check_dispatch_race(const Access& access, const Region& region) {
  auto* self = run->current->group->launch->dispatch;
  auto* other = std::exchange(region.memory->dispatch, self);
  if (other && other != self) {
    fail_at(
        access,
        region,
        "no barrier separates it from ",
        other->kernel->name,
        ", which uses the same output");
  }
}

void check_thread_race(const Access& access, const Region& region) {
  auto& thread = *run->current;
  Accessor accessor{
      thread.group->id,
      thread.group->epochs[access.space],
      static_cast<uint16_t>(thread.builtin(thread_index_in_threadgroup))};
  auto race =
      region.memory->record(access.address, access.size, access.kind, accessor);
  if (race.kinds) {
    fail_at(
        access,
        region,
        "it races with ",
        race.kinds & kWrite      ? "a plain write"
            : race.kinds & kRead ? "a plain read"
                                 : "an atomic",
        race.is_other_group ? " by another threadgroup in the same dispatch"
                            : " by another thread since the last barrier");
  }
}

void check_and_record(const Access& access, const Region& region) {
  auto& memory = *region.memory;
  if (memory.is_writable) {
    check_dispatch_race(access, region);
    check_thread_race(access, region);
  }
  if (!access.reads) {
    memory.mark_written(access.address, access.size);
  } else if (!memory.is_written(access.address, access.size)) {
    fail_at(access, region, "nothing has written it");
  }
}

// Fails a thread that spins on values which only another thread can change.
void check_progress(const Access& access, const Region& region) {
  auto& recent = run->current->recent_values;
  uint32_t value = 0;
  auto* source = reinterpret_cast<const unsigned char*>(access.address);
  if (access.size >= sizeof(value)) {
    std::memcpy(&value, source, sizeof(value));
  } else {
    value = *source;
  }
  auto entry =
      std::ranges::find(recent.addresses, access.address) - recent.addresses;
  if (entry == RecentValues::kSize) {
    entry = recent.oldest++ % RecentValues::kSize;
  } else if (recent.values[entry] == value) {
    if (++recent.repeats == kRepeatsToGiveUp) {
      fail_at(access, region, "it waits for another thread to change that");
    }
    return;
  }
  recent.addresses[entry] = access.address;
  recent.values[entry] = value;
  recent.repeats = 0;
}

void count_device_access(size_t bytes) {
  auto& counts = run->counts;
  counts.device_bytes += bytes;
  counts.busiest_thread =
      std::max(counts.busiest_thread, ++run->current->device_accesses);
}

void count_atomic(const Access& access) {
  bool modifies = access.reads && access.writes;
  if (access.space != kDevice) {
    run->counts.threadgroup_atomics += modifies;
    return;
  }
  count_device_access(modifies ? 2 * access.size : access.size);
  if (modifies) {
    count_device_atomic(run->counts, access.address);
  }
}

} // namespace

} // namespace metalsim

using namespace metalsim;

Address metalsim_threadgroup_variable(
    const char* name,
    unsigned number,
    unsigned long size) {
  auto& group = *run->current->group;
  auto [entry, is_new] = group.variables.try_emplace(number, size);
  auto& [bytes, memory] = entry->second;
  auto begin = reinterpret_cast<Address>(bytes.data());
  if (is_new) {
    auto& regions = group.regions[kThreadgroup];
    size_t total = size;
    for (auto& region : regions) {
      total += region.end - region.begin;
    }
    if (total > kMaxThreadgroupBytes) {
      fail(
          "declares ",
          name,
          ": ",
          total,
          " bytes of threadgroup memory are over the limit");
    }
    if (group.variables.size() > kMaxVariables) {
      fail("declares more threadgroup variables than are simulated");
    }
    regions.push_back(
        {kThreadgroup, 0, begin, begin + size, true, &memory, name});
  }
  return begin;
}

void metalsim_access(
    Address address,
    unsigned long size,
    unsigned long alignment,
    AddressSpace space,
    unsigned is_write) {
  bool writes = is_write;
  Access access{address, size, space, writes ? kWrite : kRead, !writes, writes};
  auto* region = find_region(access, alignment);
  if (!region) {
    auto& launch = *run->current->group->launch;
    if (space == kConstant && !writes && address >= launch.constants_begin &&
        address < launch.constants_end) {
      return;
    }
    fail_outside(access);
  }
  // Inline bytes have no Memory: they are fully initialised and never change.
  if (region->memory) {
    check_and_record(access, *region);
    check_progress(access, *region);
  }
  if (space == kDevice) {
    count_device_access(size);
  }
}

void metalsim_atomic(Address address, AddressSpace space, AtomicKind kind) {
  constexpr size_t size = sizeof(uint32_t);
  Access access{address, size, space, kAtomic, kind != kStore, kind != kLoad};
  auto* region = find_region(access, size);
  if (!region || !region->memory) {
    fail_outside(access);
  }
  bool preempts =
      run->schedule == Schedule::Random || run->schedule == Schedule::Lockstep;
  if (preempts && run->current->recent_values.repeats < kRepeatsToRunAlone) {
    run->ready.push_back(run->current);
    run->current->fiber.suspend();
  }
  check_and_record(access, *region);
  check_progress(access, *region);
  count_atomic(access);
}

bool metalsim_compare_exchange_succeeds(bool matches) {
  bool succeeds = matches && run->random() % kSpuriousFailureOneIn != 0;
  run->counts.cas_retries += !succeeds;
  return succeeds;
}

void metalsim_undefined_behavior(const char* what, const Location* where) {
  if (where) {
    fail(
        "has undefined behaviour: ",
        what,
        " at ",
        where->file,
        ":",
        where->line);
  }
  fail("has undefined behaviour: ", what);
}
