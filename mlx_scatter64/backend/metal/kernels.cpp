#include "mlx_scatter64/backend/metal/kernels.h"

#include <stdexcept>

#include "kernels/params.h"

namespace mlx_scatter64::metal {

namespace {

struct Spelling {
  const char* strategy;
  const char* action;
  int private_words = 0;
};

Spelling spelling(Action action) {
  switch (action) {
    case Action::Copy:
      return {"direct", "Store<ulong>"};
    case Action::CopyBytes:
      return {"direct", "Store<uchar>"};
    case Action::FoldIndices:
      return {"fold", nullptr};
    case Action::Add:
      return {"combined", "Accumulate<Sum>", kPairWords};
    case Action::Subtract:
      return {"combined", "Subtract", kPairWords};
    case Action::And:
      return {"combined", "Accumulate<BitAnd>", kPairWords};
    case Action::Or:
      return {"combined", "Accumulate<BitOr>", kPairWords};
    case Action::Xor:
      return {"combined", "Accumulate<BitXor>", kPairWords};
    case Action::MaxHighSigned:
      return {"combined", "RaiseHigh<Ascending, int>", kGreatestWords};
    case Action::MaxHighUnsigned:
      return {"combined", "RaiseHigh<Ascending, uint>", kGreatestWords};
    case Action::MaxLow:
      return {"combined", "RaiseLow<Ascending>", kGreatestWords};
    case Action::MinHighSigned:
      return {"combined", "RaiseHigh<Descending, int>", kGreatestWords};
    case Action::MinHighUnsigned:
      return {"combined", "RaiseHigh<Descending, uint>", kGreatestWords};
    case Action::MinLow:
      return {"combined", "RaiseLow<Descending>", kGreatestWords};
    case Action::ResetProducts:
      return {"combined", "Reset<Product>"};
    case Action::Multiply:
      return {"combined", "Accumulate<Product>", kProductWords};
    case Action::ApplyProducts:
      return {"direct", "ApplyProduct"};
    case Action::ResetTickets:
      return {"combined", "Reset<Greatest>"};
    case Action::ClaimTickets:
      return {"combined", "ClaimTicket", kGreatestWords};
    case Action::StoreWinners:
      return {"direct", "StoreWinner"};
    case Action::Count:
      break;
  }
  throw std::logic_error("[Scatter64] No kernel has this action.");
}

} // namespace

int private_words(Action action) {
  return spelling(action).private_words;
}

std::string Kernel::name() const {
  auto words = spelling(action);
  std::string text = is_privatized ? "privatized" : words.strategy;
  text += "<";
  if (words.action) {
    text.append(words.action).append(", ");
  }
  return text + (is_wide ? "long>" : "int>");
}

std::vector<Kernel> all_kernels() {
  std::vector<Kernel> kernels;
  for (int number = 0; number < static_cast<int>(Action::Count); ++number) {
    auto action = static_cast<Action>(number);
    for (bool is_wide : {false, true}) {
      kernels.push_back({action, false, is_wide});
      if (private_words(action) > 0) {
        kernels.push_back({action, true, is_wide});
      }
    }
  }
  return kernels;
}

} // namespace mlx_scatter64::metal
