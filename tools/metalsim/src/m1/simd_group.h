// 32 lanes that run one instruction at a time. What each instruction means is
// from Mesa's src/asahi and from github.com/dougallj/applegpu.

#pragma once

#include <bit>
#include <map>
#include <span>

#include "../launch.h"
#include "../state.h"
#include "program.h"

namespace metalsim::m1 {

// Both in 16-bit halves.
constexpr int kRegisterHalves = 256;
constexpr int kUniformHalves = 512;
constexpr uint8_t kGarbage = 0xa5;

// SimdGroup::special() relies on this order.
constexpr std::string_view kSpecialRegisters[] = {
    "thread_index_in_simdgroup",
    "simdgroup_index_in_threadgroup",
    "thread_index_in_threadgroup",
    "active_thread_index_in_simdgroup",
    "total_active_threads_in_simdgroup",
    "threadgroup_in_grid_x",
    "threadgroup_in_grid_y",
    "threadgroup_in_grid_z",
    "threads_per_threadgroup_x",
    "threads_per_threadgroup_y",
    "threads_per_threadgroup_z",
    "thread_in_threadgroup_x",
    "thread_in_threadgroup_y",
    "thread_in_threadgroup_z",
    "thread_in_grid_x",
    "thread_in_grid_y",
    "thread_in_grid_z",
};

/** What all the threads of a dispatch share. */
struct Grid {
  const Launch& launch;
  /** Those of the launch, and the argument table. */
  std::vector<Region> regions;
  std::array<uint16_t, kUniformHalves> uniforms;
  Counts counts;
};

struct Threadgroup {
  Size3 position;
  Size3 sides;
  std::vector<uint8_t> memory;
};

struct SimdGroup {
  enum Status { Ready, Yielded, AtBarrier, Stopped };

  SimdGroup(Grid& grid, Threadgroup& group, unsigned index);

  /** Runs until it stops, meets a barrier, or is about to use an atomic. */
  void run(const std::vector<Instruction>& code);

  /** Extended with zeros, unless the operand or the caller asks for its sign.
   */
  uint64_t read(const Operand& from, int lane, bool is_signed = false) const;
  float read_float(const Operand& from, int lane) const;
  void write(const Operand& to, int lane, uint64_t value);
  void write_float(const Operand& to, int lane, float value);

  template <typename Visit>
  void for_active(Visit visit) const {
    for (uint32_t rest = active; rest; rest &= rest - 1) {
      visit(std::countr_zero(rest));
    }
  }

  template <typename... Parts>
  [[noreturn]] void fail(const Instruction& in, const Parts&... fault) const {
    throw Fault(message(*grid.launch.dispatch, "'", in.text, "' ", fault...));
  }

  Grid& grid;
  Threadgroup& group;
  unsigned index;
  /** A bit for each lane. The last SIMD group may not have all 32. */
  uint32_t present;
  uint32_t active;
  size_t next = 0;
  Status status = Ready;
  /** Whether the instruction being run counts as issued. */
  bool is_counted = true;
  std::array<std::array<uint16_t, kLanes>, kRegisterHalves> registers;
  /** Where each lane spills its registers. */
  std::array<std::vector<uint8_t>, kLanes> stacks;
  std::array<uint64_t, kLanes> device_accesses{};

 private:
  uint64_t special(int number, int lane) const;
};

/** Instructions by name. */
using InstructionSet = std::map<std::string_view, Semantics>;
extern const InstructionSet kArithmetic, kControl, kMemory;

/** Each sets up `in`, and returns true, if `word` names one. */
bool read_comparison(const std::string& word, Instruction& in);
bool read_combiner(const std::string& word, Instruction& in);

} // namespace metalsim::m1
