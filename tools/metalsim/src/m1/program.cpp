#include "program.h"

#include <bit>
#include <map>
#include <regex>
#include <sstream>

#include "simd_group.h"

namespace metalsim::m1 {

namespace {

// Parses a register such as r3, r3l, dr4, u2.sx or r4_r5.
bool parse_register(const std::string& token, Operand& operand) {
  static const std::regex pattern(
      R"((d?)([ru])(\d+)([lh]?)((?:_[ru]\d+[lh]?)*)(\.sx)?(\.abs)?(\.neg)?)");
  std::smatch parts;
  if (!std::regex_match(token, parts, pattern)) {
    return false;
  }
  operand = {
      .kind = parts[2] == "r" ? Operand::Register : Operand::Uniform,
      .number = 2 * std::stoi(parts[3]) + (parts[4] == "h"),
      .halves = parts[1] == "d" ? 4 : 2 - int(parts[4].length()),
      .count = 1 + int(std::count(parts[5].first, parts[5].second, '_')),
      .extends_sign = parts[6].matched,
      .takes_abs = parts[7].matched,
      .negates = parts[8].matched};
  return true;
}

bool parse_operand(const std::string& token, Operand& operand) {
  static const std::regex integer(R"(-?\d+)"), decimal(R"(-?\d+\.\d+)");
  auto special = std::ranges::find(kSpecialRegisters, token);
  if (std::regex_match(token, integer)) {
    operand = {Operand::Immediate, std::stoll(token)};
  } else if (std::regex_match(token, decimal)) {
    operand = {Operand::Immediate, std::bit_cast<uint32_t>(std::stof(token))};
  } else if (special != std::end(kSpecialRegisters)) {
    operand = {Operand::Special, special - kSpecialRegisters};
  } else if (token != "_") {
    return parse_register(token, operand);
  }
  return true;
}

bool parse_modifier(const std::string& token, Instruction& inst) {
  static const std::regex shift("lsl [1-4]"), format("i(8|16|32)"),
      channels("x?y?z?w?");
  if (std::regex_match(token, shift)) {
    inst.shift = token.back() - '0';
  } else if (std::regex_match(token, format)) {
    inst.channel_bytes = std::stoi(token.substr(1)) / 8;
  } else if (std::regex_match(token, channels)) {
    inst.channels = 0;
    for (char channel : token) {
      inst.channels |= 1u << std::string_view("xyzw").find(channel);
    }
  } else if (token.starts_with("coherent")) {
    inst.is_coherent = true;
  } else if (token == "prefix") {
    inst.is_prefix = true;
  } else if (token == "sat") {
    inst.saturates = true;
  } else if (token == "rtz") {
    inst.truncates = true;
  } else if (token == "a" || token == "b") {
    inst.wait_group = token == "b";
  } else if (!parse_comparison(token, inst) && !parse_combiner(token, inst)) {
    // The default rounding.
    return token == "rte";
  }
  return true;
}

bool parse_instruction(Instruction& inst) {
  std::istringstream text(inst.text);
  std::string name;
  text >> name;
  for (std::string token; std::getline(text >> std::ws, token, ',');) {
    if (Operand operand; parse_operand(token, operand)) {
      inst.operands.push_back(operand);
    } else if (!parse_modifier(token, inst)) {
      return false;
    }
  }
  static const std::regex multiply_or_shift(
      "imul|imadd|imsub|shl|shr|asr|extr|bfi|bfeil");
  inst.cycles = std::regex_match(name, multiply_or_shift) ? 4 : 1;
  for (auto* table : {&kArithmetic, &kControl, &kMemory}) {
    if (auto found = table->find(name); found != table->end()) {
      inst.run = found->second;
      return true;
    }
  }
  return false;
}

} // namespace

Program::Program(const std::string& kernel, const std::string& listing) {
  std::istringstream lines(listing);
  std::string line;
  std::getline(lines, statistics);
  std::getline(lines, line);
  variable_bytes = std::stoul(line);

  // Addresses start again from zero at the preamble.
  std::vector<std::vector<int64_t>> addresses;
  for (int64_t address;
       lines >> std::hex >> address && std::getline(lines >> std::ws, line);) {
    if (address == 0) {
      addresses.emplace_back();
    }
    addresses.back().push_back(address);
    auto& inst = (addresses.size() == 1 ? main : preamble).emplace_back(line);
    if (!parse_instruction(inst)) {
      throw Fault(kernel + ": the M1 executor does not know '" + line + "'");
    }
  }
  for (size_t part = 0; part < addresses.size(); ++part) {
    auto& code = part == 0 ? main : preamble;
    auto& starts = addresses[part];
    for (size_t i = 0; i < code.size(); ++i) {
      if (code[i].text.starts_with("jmp")) {
        auto address = starts[i] + code[i].operands[0].number;
        code[i].target = std::ranges::find(starts, address) - starts.begin();
      }
    }
  }
}

} // namespace metalsim::m1
