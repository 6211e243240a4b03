// The hooks at which threads wait for each other: SIMD functions and
// threadgroup barriers.

#include "threads.h"

namespace metalsim {

namespace {

void make_ready(SyncPoint& point) {
  run->ready.insert(
      run->ready.end(), point.waiting.begin(), point.waiting.end());
  point.waiting.clear();
}

void arrive(SyncPoint& point, unsigned line, const char* what) {
  if (!point.waiting.empty() && point.line != line) {
    fail(
        "reaches the ",
        what,
        " on line ",
        line,
        " while others wait on line ",
        point.line);
  }
  point.line = line;
  point.waiting.push_back(run->current);
}

} // namespace

void release_if_complete(SimdGroup& simd_group) {
  if (simd_group.unfinished > 0 &&
      simd_group.waiting.size() == simd_group.unfinished) {
    simd_group.complete = simd_group.arriving;
    simd_group.arriving.active = 0;
    make_ready(simd_group);
  }
}

} // namespace metalsim

using namespace metalsim;

const LaneValues* metalsim_simd_exchange(
    unsigned long bits,
    int source_lane,
    unsigned uniform,
    unsigned line) {
  auto& thread = *run->current;
  auto& simd_group = *thread.simd_group;
  auto lane = thread.builtin(thread_index_in_simdgroup);
  ++run->counts.simd_ops;
  arrive(simd_group, line, "SIMD function");
  if (simd_group.arriving.active && simd_group.uniform != uniform) {
    fail("shuffles with another mask or delta than others on line ", line);
  }
  simd_group.uniform = uniform;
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
  return run->current->builtin(thread_index_in_simdgroup);
}

void metalsim_barrier(unsigned fences, unsigned line) {
  auto& thread = *run->current;
  auto& group = *thread.group;
  arrive(group, line, "barrier");
  // Metal does not wait for threads that have returned. The simulator is
  // stricter: every thread must reach the barrier.
  if (group.waiting.size() == group.size) {
    group.epochs[kDevice] += (fences & kDeviceFence) != 0;
    group.epochs[kThreadgroup] += (fences & kThreadgroupFence) != 0;
    make_ready(group);
  }
  thread.fiber.suspend();
}
