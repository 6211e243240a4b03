#include "mlx_scatter64/distributed/handshake.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "mlx_scatter64/core/errors.h"
#include "mlx_scatter64/distributed/sequence.h"

namespace mlx_scatter64::distributed {

namespace {

struct Message {
  // Tells a message from the data of some other collective. Change it with the
  // layout of this struct or of the data.
  static constexpr uint32_t kMagic = 0x5ca76402;

  uint32_t magic = kMagic;
  Failure failure = Failure::None;
  int64_t count = 0;
  int64_t next_number = 0;
  char op[32] = {};
  // The reason for a failure, or else a line of "name\tvalue" for each term.
  char text[456] = {};
};

template <size_t N>
void write(char (&field)[N], std::string_view text) {
  text.copy(field, N - 1);
}

// Such as "rank 1" or "ranks 0, 2 and 3".
std::string names_of(const std::vector<int>& ranks) {
  std::string names = ranks.size() > 1 ? "ranks " : "rank ";
  for (size_t n = 0; n < ranks.size(); ++n) {
    names += n == 0 ? "" : n + 1 < ranks.size() ? ", " : " and ";
    names += std::to_string(ranks[n]);
  }
  return names;
}

void check_failures(std::span<const Message> all) {
  std::vector<int> failed;
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    if (all[rank].failure != Failure::None) {
      failed.push_back(rank);
    }
  }
  if (failed.empty()) {
    return;
  }
  auto& first = all[failed[0]];
  auto text = text_of("[", first.op, "] The call failed on ", names_of(failed));
  text += failed.size() > 1 ? text_of(". On rank ", failed[0], ": ") : ": ";
  text += first.text;
  switch (first.failure) {
    case Failure::Value:
      throw std::invalid_argument(text);
    case Failure::Type:
      throw DtypeError(text);
    case Failure::Index:
      throw std::out_of_range(text);
    case Failure::None:
    case Failure::Other:
      break;
  }
  throw std::runtime_error(text);
}

// Names the first term that differs. Later ones may only follow from it.
void check_terms(std::span<const Message> all) {
  std::vector<std::string> names{"the function"};
  std::vector<std::map<std::string, std::string>> values;
  for (auto& message : all) {
    auto& own = values.emplace_back();
    own[names[0]] = message.op;
    std::istringstream lines(message.text);
    for (std::string name; std::getline(lines, name, '\t');) {
      std::getline(lines, own[name]);
      if (std::ranges::find(names, name) == names.end()) {
        names.push_back(name);
      }
    }
  }
  for (auto& name : names) {
    std::map<std::string, std::vector<int>> ranks_by_value;
    for (int rank = 0; rank < std::ssize(all); ++rank) {
      ranks_by_value[values[rank].try_emplace(name, "none").first->second]
          .push_back(rank);
    }
    if (ranks_by_value.size() > 1) {
      std::string cases;
      for (auto& [value, ranks] : ranks_by_value) {
        cases += (cases.empty() ? "" : "; ") + value + " on " + names_of(ranks);
      }
      fail(
          all[0].op,
          "The ranks differ in ",
          name,
          ": ",
          cases,
          ". Make the same calls on every rank, in the same order, and use "
          "the result of each on every rank or on none.");
    }
  }
}

int64_t handshake(Message own, const Ranks& ranks, mx::Stream s) {
  own.next_number = next_number(ranks);
  auto* bytes = reinterpret_cast<const uint8_t*>(&own);
  auto gathered = gather_now(own.op, mx::array(bytes, {sizeof(own)}), ranks, s);
  std::vector<Message> all(ranks.size());
  std::memcpy(all.data(), gathered.data<void>(), gathered.nbytes());
  for (auto& message : all) {
    if (message.magic != Message::kMagic) {
      throw std::runtime_error(text_of(
          "[",
          own.op,
          "] Rank ",
          &message - all.data(),
          " is in another collective, or has another version of this package. "
          "Evaluate collectives in the same order on every rank, and start the "
          "program again."));
    }
  }
  try {
    check_failures(all);
    check_terms(all);
  } catch (...) {
    // All ranks start again from one number.
    next_number(ranks) =
        std::ranges::max(all, {}, &Message::next_number).next_number;
    Sequence::of(ranks).clear();
    throw;
  }
  return std::ranges::max(all, {}, &Message::count).count;
}

} // namespace

int64_t agree(
    std::string_view op,
    const Terms& terms,
    int64_t count,
    const Ranks& ranks,
    mx::Stream s) {
  Message own{.count = count};
  write(own.op, op);
  std::string text;
  for (auto& [name, value] : terms) {
    text += name + "\t" + value + "\n";
  }
  if (text.size() >= sizeof(own.text)) {
    // Only a shape with dozens of axes is this long. Truncating the text could
    // hide a difference, so the ranks compare a hash of it.
    uint64_t hash = 0;
    for (char c : text) {
      hash = hash * 0x100000001b3 + c;
    }
    text = text_of("a checksum of the arguments\t", hash, "\n");
  }
  write(own.text, text);
  return handshake(own, ranks, s);
}

void share_failure(
    std::string_view op,
    Failure failure,
    std::string_view reason,
    const Ranks& ranks,
    mx::Stream s) {
  Message own{.failure = failure};
  write(own.op, op);
  write(own.text, reason);
  handshake(own, ranks, s);
}

} // namespace mlx_scatter64::distributed
