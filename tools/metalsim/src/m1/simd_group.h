// A SIMD group: 32 lanes that run the same instruction together. The meaning of
// each instruction comes from Mesa's src/asahi and
// github.com/dougallj/applegpu.

#pragma once

#include <bit>
#include <map>
#include <span>

#include "../launch.h"
#include "../state.h"
#include "program.h"

namespace metalsim::m1 {

// The sizes of the two register files, in 16-bit halves.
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
  /** The regions of the launch, and the argument table. */
  std::vector<Region> regions;
  std::array<uint16_t, kUniformHalves> uniforms;
  Counts counts;
};

struct Threadgroup {
  Size3 position;
  Size3 shape;
  std::vector<uint8_t> memory;
};

struct SimdGroup {
  enum Status { Ready, Yielded, AtBarrier, Stopped };

  SimdGroup(Grid& grid, Threadgroup& group, unsigned index);

  /** Runs until it stops, reaches a barrier, or is about to do an atomic. */
  void run(const std::vector<Instruction>& code);

  /** Zero-extends, unless the operand or the caller asks to sign-extend. */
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
  [[noreturn]] void fail(const Instruction& inst, const Parts&... fault) const {
    throw Fault(message(*grid.launch.dispatch, "'", inst.text, "' ", fault...));
  }

  Grid& grid;
  Threadgroup& group;
  unsigned index;
  /**
   * Masks of the lanes that exist, which may be fewer than 32 in the last SIMD
   * group, and of those that the current branch runs.
   */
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
  /**
   * Time, counted in trips to device memory: how many it has waited for in a
   * row, and when the last read in each wait group arrives.
   */
  uint64_t trips = 0;
  std::array<uint64_t, 2> arrivals{};

 private:
  uint64_t special(int number, int lane) const;
};

/** Instructions by name. */
using InstructionSet = std::map<std::string_view, Handler>;
extern const InstructionSet kArithmetic, kControl, kMemory;

/**
 * If `word` names a comparison or a combining operation, these store it in
 * `inst` and return true.
 */
bool parse_comparison(const std::string& word, Instruction& inst);
bool parse_combiner(const std::string& word, Instruction& inst);

} // namespace metalsim::m1
