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
  /** The first 16-bit half of a register, or the value of anything else. */
  int64_t number = 0;
  int halves = 2;
  /** Registers in a row, as a load or a compare-exchange names. */
  int count = 1;
  bool extends_sign = false;
  bool takes_magnitude = false;
  bool negates = false;
};

struct Instruction;
struct SimdGroup;

using Semantics = void (*)(SimdGroup&, const Instruction&);

struct Instruction {
  std::string text;
  Semantics run;
  /** The destination, if there is one, and then the sources. */
  std::vector<Operand> operands;
  /** Of a comparison, an atomic or a SIMD reduction. */
  bool (*test)(const SimdGroup&, const Operand*, int lane) = nullptr;
  uint32_t (*combine)(uint32_t, uint32_t) = nullptr;
  uint32_t identity = 0;
  int shift = 0;
  /** What a memory access moves: the size of a channel, and one bit for each.
   */
  int channel_bytes = 4;
  unsigned channels = 1;
  bool is_coherent = false;
  bool is_prefix = false;
  bool saturates = false;
  bool truncates = false;
  /** The index of the instruction that a jump goes to. */
  size_t target = 0;
  /** By SIMD groups, since the profile was last taken. */
  mutable uint64_t times_issued = 0;
};

struct Program {
  /** Reads what compiler.py lists. Throws Fault at anything unknown. */
  Program(const std::string& kernel, const std::string& listing);

  std::string statistics;
  /** The threadgroup memory of the kernel's own variables. */
  size_t variable_bytes = 0;
  std::vector<Instruction> main;
  /** Runs once for a dispatch, and fills the uniform registers. */
  std::vector<Instruction> preamble;
};

} // namespace metalsim::m1
