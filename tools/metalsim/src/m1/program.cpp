#include "program.h"

#include <bit>
#include <map>
#include <regex>
#include <sstream>

#include "simd_group.h"

namespace metalsim::m1 {

namespace {

// Such as r3, r3l, dr4, u2.sx and r4_r5.
bool read_register(const std::string& word, Operand& operand) {
  static const std::regex pattern(
      R"((d?)([ru])(\d+)([lh]?)((?:_[ru]\d+[lh]?)*)(\.sx)?(\.abs)?(\.neg)?)");
  std::smatch parts;
  if (!std::regex_match(word, parts, pattern)) {
    return false;
  }
  operand = {
      .kind = parts[2] == "r" ? Operand::Register : Operand::Uniform,
      .number = 2 * std::stoi(parts[3]) + (parts[4] == "h"),
      .halves = parts[1] == "d" ? 4 : 2 - int(parts[4].length()),
      .count = 1 + int(std::count(parts[5].first, parts[5].second, '_')),
      .extends_sign = parts[6].matched,
      .takes_magnitude = parts[7].matched,
      .negates = parts[8].matched};
  return true;
}

bool read_operand(const std::string& word, Operand& operand) {
  static const std::regex integer(R"(-?\d+)"), real(R"(-?\d+\.\d+)");
  auto special = std::ranges::find(kSpecialRegisters, word);
  if (std::regex_match(word, integer)) {
    operand = {Operand::Immediate, std::stoll(word)};
  } else if (std::regex_match(word, real)) {
    operand = {Operand::Immediate, std::bit_cast<uint32_t>(std::stof(word))};
  } else if (special != std::end(kSpecialRegisters)) {
    operand = {Operand::Special, special - kSpecialRegisters};
  } else if (word != "_") {
    return read_register(word, operand);
  }
  return true;
}

bool read_modifier(const std::string& word, Instruction& in) {
  static const std::regex shift("lsl [1-4]"), format("i(8|16|32)"),
      channels("x?y?z?w?");
  if (std::regex_match(word, shift)) {
    in.shift = word.back() - '0';
  } else if (std::regex_match(word, format)) {
    in.channel_bytes = std::stoi(word.substr(1)) / 8;
  } else if (std::regex_match(word, channels)) {
    in.channels = 0;
    for (char channel : word) {
      in.channels |= 1u << std::string_view("xyzw").find(channel);
    }
  } else if (word.starts_with("coherent")) {
    in.is_coherent = true;
  } else if (word == "prefix") {
    in.is_prefix = true;
  } else if (word == "sat") {
    in.saturates = true;
  } else if (word == "rtz") {
    in.truncates = true;
  } else if (!read_comparison(word, in) && !read_combiner(word, in)) {
    // The default rounding, and the two groups that a load can be awaited in.
    return word == "rte" || word == "a" || word == "b";
  }
  return true;
}

bool read_instruction(Instruction& in) {
  std::istringstream text(in.text);
  std::string name;
  text >> name;
  for (std::string word; std::getline(text >> std::ws, word, ',');) {
    if (Operand operand; read_operand(word, operand)) {
      in.operands.push_back(operand);
    } else if (!read_modifier(word, in)) {
      return false;
    }
  }
  for (auto* table : {&kArithmetic, &kControl, &kMemory}) {
    if (auto found = table->find(name); found != table->end()) {
      in.run = found->second;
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
    auto& in = (addresses.size() == 1 ? main : preamble).emplace_back(line);
    if (!read_instruction(in)) {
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
