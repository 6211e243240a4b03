// The instructions that each lane runs on its own registers.

#include <algorithm>
#include <cmath>

#include "simd_group.h"

namespace metalsim::m1 {

namespace {

/** One lane's view of an instruction. Source 0 follows the destination. */
struct Sources {
  const SimdGroup& simd;
  const Instruction& inst;
  int lane;

  uint64_t operator[](int i) const {
    return simd.read(inst.operands.at(i + 1), lane);
  }
  int64_t as_signed(int i) const {
    return simd.read(inst.operands.at(i + 1), lane, true);
  }
  float as_float(int i) const {
    return simd.read_float(inst.operands.at(i + 1), lane);
  }
  // The hardware reads 7 bits of a shift count. C++ allows at most 63.
  int shift_count(int i) const {
    return std::min<int>((*this)[i] & 127, 63);
  }
  // A width of 0 stands for 32.
  uint64_t field_mask() const {
    return (*this)[3] ? (uint64_t{1} << (*this)[3]) - 1 : UINT32_MAX;
  }

  uint64_t sum(int64_t a, int64_t b) const {
    int64_t total = uint64_t(a) + (uint64_t(b) << inst.shift);
    if (!inst.saturates) {
      return total;
    }
    bool is_signed = std::ranges::any_of(inst.operands, &Operand::extends_sign);
    int64_t limit = int64_t{1} << (16 * inst.operands[0].halves - is_signed);
    return std::clamp(total, is_signed ? -limit : 0, limit - 1);
  }

  template <typename Integer>
  Integer as_integer() const {
    double value =
        inst.truncates ? std::trunc(as_float(0)) : std::rint(as_float(0));
    using Limits = std::numeric_limits<Integer>;
    return std::isnan(value)
        ? 0
        : std::clamp<double>(value, Limits::min(), Limits::max());
  }
};

template <auto result_of>
void each_lane(SimdGroup& simd, const Instruction& inst) {
  simd.for_active([&](int lane) {
    auto result = result_of(Sources{simd, inst, lane});
    if constexpr (std::is_same_v<decltype(result), float>) {
      result = inst.saturates ? std::fmin(std::fmax(result, 0.f), 1.f) : result;
      simd.write_float(inst.operands[0], lane, result);
    } else {
      simd.write(inst.operands[0], lane, result);
    }
  });
}

uint32_t reversed(uint32_t word) {
  uint32_t result = 0;
  for (int bit = 0; bit < 32; ++bit) {
    result = result << 1 | (word >> bit & 1);
  }
  return result;
}

// How a source is read, for a comparison.
enum class As { Unsigned, Signed, Float };

template <As kind, auto holds, bool wanted = true>
bool compare(const SimdGroup& simd, const Operand* pair, int lane) {
  if constexpr (kind == As::Float) {
    return wanted ==
        holds(simd.read_float(pair[0], lane), simd.read_float(pair[1], lane));
  } else {
    return wanted ==
        holds(int64_t(simd.read(pair[0], lane, kind == As::Signed)),
              int64_t(simd.read(pair[1], lane, kind == As::Signed)));
  }
}

// The comparisons behind min and max, which prefer a number to a NaN.
constexpr auto kLessIgnoringNan = [](float a, float b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
};
constexpr auto kGreaterIgnoringNan = [](float a, float b) {
  return kLessIgnoringNan(-a, -b);
};

} // namespace

#define LANES(result) each_lane<[](Sources s) { return (result); }>

const InstructionSet kArithmetic = {
    {"mov", LANES(s[0])},
    {"ldimm", LANES(s[0])},
    {"csel",
     LANES(s[s.inst.test(s.simd, &s.inst.operands[1], s.lane) ? 2 : 3])},

    {"iadd", LANES(s.sum(s[0], s[1]))},
    {"isub", LANES(s.sum(s[0], -s[1]))},
    {"imul", LANES(s.sum(s[0] * s[1], 0))},
    {"imadd", LANES(s.sum(s[0] * s[1], s[2]))},
    {"imsub", LANES(s.sum(s[0] * s[1], -s[2]))},

    {"not", LANES(~s[0])},
    {"and", LANES(s[0] & s[1])},
    {"or", LANES(s[0] | s[1])},
    {"xor", LANES(s[0] ^ s[1])},
    {"nand", LANES(~(s[0] & s[1]))},
    {"nor", LANES(~(s[0] | s[1]))},
    {"xnor", LANES(~(s[0] ^ s[1]))},
    {"andn1", LANES(~s[0] & s[1])},
    {"andn2", LANES(s[0] & ~s[1])},
    {"orn1", LANES(~s[0] | s[1])},
    {"orn2", LANES(s[0] | ~s[1])},

    {"shl", LANES(s[0] << s.shift_count(1))},
    {"shr", LANES(s[0] >> s.shift_count(1))},
    {"asr", LANES(s.as_signed(0) >> s.shift_count(1))},
    {"extr", LANES((s[1] << 32 | s[0]) >> s.shift_count(2) & s.field_mask())},
    {"bfi",
     LANES(
         (s[0] & ~(s.field_mask() << s.shift_count(2))) |
         (s[1] & s.field_mask()) << s.shift_count(2))},
    {"bfeil",
     LANES(
         (s[0] & ~s.field_mask()) |
         (s[1] >> s.shift_count(2) & s.field_mask()))},
    {"bitrev", LANES(reversed(s[0]))},
    {"popcnt", LANES(std::popcount(s[0]))},
    // The highest set bit, or -1.
    {"ffs", LANES(int(std::bit_width(s[0])) - 1)},

    {"fadd", LANES(s.as_float(0) + s.as_float(1))},
    {"hadd", LANES(s.as_float(0) + s.as_float(1))},
    {"fmul", LANES(s.as_float(0) * s.as_float(1))},
    {"hmul", LANES(s.as_float(0) * s.as_float(1))},
    {"ffma", LANES(std::fma(s.as_float(0), s.as_float(1), s.as_float(2)))},
    {"hfma", LANES(std::fma(s.as_float(0), s.as_float(1), s.as_float(2)))},
    {"rcp", LANES(1 / s.as_float(0))},
    {"rsqrt", LANES(1 / std::sqrt(s.as_float(0)))},
    {"exp2", LANES(std::exp2(s.as_float(0)))},
    {"log2", LANES(std::log2(s.as_float(0)))},
    {"floor", LANES(std::floor(s.as_float(0)))},
    {"ceil", LANES(std::ceil(s.as_float(0)))},
    {"trunc", LANES(std::trunc(s.as_float(0)))},
    {"rint", LANES(std::rint(s.as_float(0)))},

    {"u8_to_f", LANES(float(uint8_t(s[0])))},
    {"s8_to_f", LANES(float(int8_t(s[0])))},
    {"u16_to_f", LANES(float(uint16_t(s[0])))},
    {"s16_to_f", LANES(float(int16_t(s[0])))},
    {"u32_to_f", LANES(float(uint32_t(s[0])))},
    {"s32_to_f", LANES(float(int32_t(s[0])))},
    {"f_to_u16", LANES(s.as_integer<uint16_t>())},
    {"f_to_s16", LANES(s.as_integer<int16_t>())},
    {"f_to_u32", LANES(s.as_integer<uint32_t>())},
    {"f_to_s32", LANES(s.as_integer<int32_t>())},
};

bool parse_comparison(const std::string& word, Instruction& inst) {
  constexpr std::equal_to<> equal;
  constexpr std::less<> less;
  constexpr std::greater<> greater;
  constexpr std::less_equal<> at_most;
  constexpr std::greater_equal<> at_least;
  static const std::map<std::string, decltype(inst.test)> tests = {
      {"ieq", compare<As::Unsigned, equal>},
      {"ine", compare<As::Unsigned, equal, false>},
      {"ult", compare<As::Unsigned, less>},
      {"ugt", compare<As::Unsigned, greater>},
      {"ulte", compare<As::Unsigned, at_most>},
      {"ugte", compare<As::Unsigned, at_least>},
      {"seq", compare<As::Signed, equal>},
      {"nseq", compare<As::Signed, equal, false>},
      {"slt", compare<As::Signed, less>},
      {"sgt", compare<As::Signed, greater>},
      {"slte", compare<As::Signed, at_most>},
      {"sgte", compare<As::Signed, at_least>},
      {"feq", compare<As::Float, equal>},
      {"fneq", compare<As::Float, equal, false>},
      {"flt", compare<As::Float, less>},
      {"fnlt", compare<As::Float, less, false>},
      {"fgt", compare<As::Float, greater>},
      {"fngt", compare<As::Float, greater, false>},
      {"flte", compare<As::Float, at_most>},
      {"fnlte", compare<As::Float, at_most, false>},
      {"fgte", compare<As::Float, at_least>},
      {"fngte", compare<As::Float, at_least, false>},
      {"fltn", compare<As::Float, kLessIgnoringNan>},
      {"fgtn", compare<As::Float, kGreaterIgnoringNan>},
  };
  auto found = tests.find(word);
  if (found != tests.end()) {
    inst.test = found->second;
  }
  return found != tests.end();
}

} // namespace metalsim::m1
