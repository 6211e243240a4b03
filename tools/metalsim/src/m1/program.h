// M1 machine code, as read from Mesa's disassembly.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "metalsim/shader/abi.h"

namespace metalsim::m1 {

/** A value in each lane of a SIMD group. */
using Values = std::array<uint64_t, kLanes>;

struct Operand {
  enum Kind { None, Register, Uniform, Immediate, Special };

  Kind kind = None;
  /** For a register, the index of its first 16-bit half. Else the value. */
  int64_t number = 0;
  /** The width, in 16-bit halves. */
  int halves = 2;
  /** How many consecutive registers, as in a load or a compare-exchange. */
  int count = 1;
  bool extends_sign = false;
  bool takes_abs = false;
  bool negates = false;
};

struct Instruction;
struct SimdGroup;

using Handler = void (*)(SimdGroup&, const Instruction&);

struct Instruction {
  std::string text;
  Handler run;
  /** The destination, if there is one, and then the sources. */
  std::vector<Operand> operands;
  /** A comparison has `test`. An atomic or a reduction has `combine`. */
  bool (*test)(const SimdGroup&, const Operand*, int lane) = nullptr;
  uint32_t (*combine)(uint32_t, uint32_t) = nullptr;
  uint32_t identity = 0;
  int shift = 0;
  /** For a memory access: a channel's size, and a mask of the channels. */
  int channel_bytes = 4;
  unsigned channels = 1;
  /** A load or an atomic is in one of two groups, and `wait` names a group. */
  int wait_group = 0;
  /** What it costs beside an add. */
  int cycles = 1;
  bool is_coherent = false;
  bool is_prefix = false;
  bool saturates = false;
  bool truncates = false;
  /** The index of the instruction that a jump goes to. */
  size_t target = 0;
  /** How often a SIMD group issued it since the last take_profile(). */
  mutable uint64_t times_issued = 0;
};

struct Program {
  /**
   * Parses a listing from metalsim/m1/compiler.py. Throws Fault on an
   * instruction that it does not know.
   */
  Program(const std::string& kernel, const std::string& listing);

  std::string statistics;
  /** The threadgroup memory of the kernel's own variables. */
  size_t variable_bytes = 0;
  std::vector<Instruction> main;
  /** Runs once for a dispatch, and fills the uniform registers. */
  std::vector<Instruction> preamble;
};

} // namespace metalsim::m1
