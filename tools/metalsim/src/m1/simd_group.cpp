#include "simd_group.h"

#include <cmath>
#include <cstring>

namespace metalsim::m1 {

namespace {

// The M1's float32 arithmetic has no subnormals.
float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.f, value)
                                                : value;
}

} // namespace

SimdGroup::SimdGroup(Grid& grid, Threadgroup& group, unsigned index)
    : grid(grid), group(group), index(index) {
  auto [x, y, z] = group.shape;
  size_t lanes = std::min<size_t>(x * y * z - index * kLanes, kLanes);
  active = present = ~0u >> (kLanes - lanes);
  std::memset(registers.data(), kGarbage, sizeof(registers));
}

void SimdGroup::run(const std::vector<Instruction>& code) {
  do {
    auto& inst = code.at(next++);
    is_counted = true;
    inst.run(*this, inst);
    inst.times_issued += is_counted;
    grid.counts.instructions += is_counted * kLanes;
    grid.counts.cycles += is_counted * kLanes * inst.cycles;
  } while (status == Ready);
}

uint64_t SimdGroup::special(int number, int lane) const {
  int thread_index = index * kLanes + lane;
  int active_below = std::popcount(active & ((1u << lane) - 1));
  std::array scalars{
      lane, int(index), thread_index, active_below, std::popcount(active)};
  if (number < std::ssize(scalars)) {
    return scalars[number];
  }
  int vector = (number - scalars.size()) / 3;
  int axis = (number - scalars.size()) % 3;
  size_t offset = unravel(thread_index, group.shape)[axis];
  size_t first = group.position[axis] * grid.launch.dispatch->group[axis];
  return std::array{
      group.position[axis], group.shape[axis], offset, first + offset}[vector];
}

uint64_t SimdGroup::read(const Operand& from, int lane, bool is_signed) const {
  if (from.kind == Operand::Immediate) {
    return from.number;
  }
  if (from.kind == Operand::Special) {
    return special(from.number, lane);
  }
  uint64_t value = 0;
  for (int half = from.number + from.halves; half-- > from.number;) {
    value = value << 16 |
        (from.kind == Operand::Register ? registers[half][lane]
                                        : grid.uniforms[half]);
  }
  int unused_bits = 64 - 16 * from.halves;
  return is_signed || from.extends_sign
      ? int64_t(value << unused_bits) >> unused_bits
      : value;
}

float SimdGroup::read_float(const Operand& from, int lane) const {
  uint32_t bits = read(from, lane);
  float value = from.halves == 1
      ? float(std::bit_cast<_Float16>(uint16_t(bits)))
      : flushed(std::bit_cast<float>(bits));
  value = from.takes_abs ? std::abs(value) : value;
  return from.negates ? -value : value;
}

void SimdGroup::write(const Operand& to, int lane, uint64_t value) {
  for (int i = 0; to.kind != Operand::None && i < to.halves; ++i) {
    int half = to.number + i;
    (to.kind == Operand::Register ? registers[half][lane]
                                  : grid.uniforms[half]) = value >> 16 * i;
  }
}

void SimdGroup::write_float(const Operand& to, int lane, float value) {
  write(
      to,
      lane,
      to.halves == 1 ? std::bit_cast<uint16_t>(_Float16(value))
                     : std::bit_cast<uint32_t>(flushed(value)));
}

} // namespace metalsim::m1
