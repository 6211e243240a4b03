// The instructions that involve the whole SIMD group: branches, barriers, and
// those that pass values between lanes.

#include <algorithm>

#include "simd_group.h"

namespace metalsim::m1 {

namespace {

// Branches switch lanes off. Register r0l counts how many levels of nesting a
// lane must leave before it runs again, so it is active at 0.
template <auto next_depth>
void update_active_lanes(SimdGroup& simd, const Instruction& inst) {
  int levels = inst.operands.empty() ? 0 : inst.operands.back().number;
  simd.active = 0;
  for (int lane = 0; lane < int(kLanes); ++lane) {
    auto& depth = simd.registers[0][lane];
    bool holds = inst.test && inst.test(simd, inst.operands.data(), lane);
    depth = next_depth(int(depth), holds, levels);
    simd.active |= uint32_t(depth == 0) << lane & simd.present;
  }
}

#define NEST(result) \
  update_active_lanes<[](int depth, bool holds, int n) { return (result); }>

template <bool if_any_is_active>
void jump(SimdGroup& simd, const Instruction& inst) {
  if ((simd.active != 0) == if_any_is_active) {
    simd.next = inst.target;
  }
}

// All lanes read before any writes, as the two may be the same register.
template <typename Result>
void across_lanes(SimdGroup& simd, const Instruction& inst, Result result_of) {
  Values results;
  simd.for_active([&](int lane) { results[lane] = result_of(lane); });
  simd.for_active(
      [&](int lane) { simd.write(inst.operands[0], lane, results[lane]); });
  simd.grid.counts.simd_ops += std::popcount(simd.active);
}

void shuffle(SimdGroup& simd, const Instruction& inst) {
  across_lanes(simd, inst, [&](int lane) {
    return simd.read(
        inst.operands[1], simd.read(inst.operands[2], lane) % kLanes);
  });
}

void ballot(SimdGroup& simd, const Instruction& inst) {
  uint32_t votes = 0;
  simd.for_active([&](int lane) {
    votes |= uint32_t(!inst.test || inst.test(simd, &inst.operands[1], lane))
        << lane;
  });
  across_lanes(simd, inst, [&](int) { return votes; });
}

// A reduction over the active lanes, or with `prefix` an exclusive scan.
void reduce(SimdGroup& simd, const Instruction& inst) {
  if (inst.operands[1].halves != 2) {
    simd.fail(inst, "is not known to the M1 executor for 16 bits");
  }
  Values before;
  uint32_t total = inst.identity;
  simd.for_active([&](int lane) {
    before[lane] = total;
    total = inst.combine(total, simd.read(inst.operands[1], lane));
  });
  across_lanes(simd, inst, [&](int lane) {
    return inst.is_prefix ? before[lane] : total;
  });
}

void count_wait(SimdGroup& simd, const Instruction& inst) {
  simd.is_counted = false;
  simd.trips = std::max(simd.trips, simd.arrivals[inst.wait_group]);
  auto& most = simd.grid.counts.memory_waits;
  most = std::max(most, simd.trips);
}

uint32_t bits(float value) {
  return std::bit_cast<uint32_t>(value);
}

float as_float(uint32_t bits) {
  return std::bit_cast<float>(bits);
}

} // namespace

const InstructionSet kControl = {
    {"if", NEST(depth != 0 ? depth + n : !holds)},
    {"else",
     NEST(
         depth == 0       ? n
             : depth == 1 ? !holds
                          : depth)},
    {"while",
     NEST(
         depth >= n  ? depth
             : holds ? 0
                     : n)},
    {"pop_exec", NEST(std::max(depth - n, 0))},
    {"update_exec", NEST(depth)},
    {"jmp_any", jump<true>},
    {"jmp_none", jump<false>},
    {"barrier", [](auto& simd, auto&) { simd.status = SimdGroup::AtBarrier; }},
    {"stop",
     [](auto& simd, auto&) {
       simd.status = SimdGroup::Stopped;
       simd.is_counted = false;
     }},
    // Memory accesses finish at once here, so these two change no value.
    {"wait", count_wait},
    {"memory_barrier", [](auto&, auto&) {}},
    {"shuffle", shuffle},
    {"ballot", ballot},
    {"simd", reduce},
};

#define COMBINE(result) \
  [](uint32_t a, uint32_t b) -> uint32_t { return result; }

bool parse_combiner(const std::string& word, Instruction& inst) {
  using Combiner = std::pair<decltype(inst.combine), uint32_t>;
  static const std::map<std::string, Combiner> combiners = {
      {"add", {COMBINE(a + b), 0}},
      {"iadd", {COMBINE(a + b), 0}},
      {"sub", {COMBINE(a - b), 0}},
      {"and", {COMBINE((a & b)), ~0u}},
      {"or", {COMBINE(a | b), 0}},
      {"xor", {COMBINE(a ^ b), 0}},
      {"umin", {COMBINE(std::min(a, b)), ~0u}},
      {"umax", {COMBINE(std::max(a, b)), 0}},
      {"imin", {COMBINE(std::min<int>(a, b)), INT32_MAX}},
      {"smin", {COMBINE(std::min<int>(a, b)), INT32_MAX}},
      {"imax", {COMBINE(std::max<int>(a, b)), 1u << 31}},
      {"smax", {COMBINE(std::max<int>(a, b)), 1u << 31}},
      {"fadd", {COMBINE(bits(as_float(a) + as_float(b))), bits(-0.f)}},
      {"fmul", {COMBINE(bits(as_float(a) * as_float(b))), bits(1.f)}},
      // A compare-exchange is told apart by having a second source register.
      {"xchg", {COMBINE(b), 0}},
      {"cmpxchg", {COMBINE(b), 0}},
  };
  auto found = combiners.find(word);
  if (found != combiners.end()) {
    std::tie(inst.combine, inst.identity) = found->second;
  }
  return found != combiners.end();
}

} // namespace metalsim::m1
