#include "mlx_scatter64/backend/metal/planner/kernels.h"

#include <algorithm>
#include <span>
#include <stdexcept>

#include "kernels/shared/params.h"

namespace mlx_scatter64::metal {

namespace {

struct Path {
  Addressing addressing;
  bool is_wide;
  const char* name;
};

// Arrays that need 64-bit offsets are rare, so they have no lean paths.
constexpr Path kPathNames[] = {
    {Addressing::Sweep, false, "SweepPath<int>"},
    {Addressing::Sweep, true, "SweepPath<long>"},
    {Addressing::Walk, false, "WalkPath<int>"},
    {Addressing::Walk, true, "WalkPath<long>"},
    {Addressing::Flat32, false, "FlatPath<Index32>"},
    {Addressing::Flat64, false, "FlatPath<Index64>"},
    {Addressing::Rows, false, "RowPath"},
};
constexpr auto kSweeps = std::span(kPathNames).first(2);
constexpr auto kNarrowSweep = kSweeps.first(1);
// All those that visit updates, as a sweep does not.
constexpr auto kAllPaths = std::span(kPathNames).subspan(2);
constexpr auto kWalks = kAllPaths.first(2);
constexpr auto kAllButRows = kAllPaths.first(4);

struct Spelling {
  const char* kernel;
  // Null for a kernel that has only one.
  const char* action;
  std::span<const Path> paths;
  int private_words = 0;
};

Spelling spelling(Action action) {
  switch (action) {
    case Action::Store:
      return {"direct", "Store", kWalks};
    case Action::CopyWords:
      return {"copy_words", nullptr, kNarrowSweep};
    case Action::Fetch:
      return {"direct", "Fetch", kAllPaths};
    case Action::FoldIndices:
      return {"direct", "Fold", kWalks};
    case Action::UpdateDistinct:
      return {"direct", "UpdateAlone<Plainly, Natively>", kWalks};
    case Action::UpdatePromised:
      return {"direct", "UpdateAlone<Atomically, Natively>", kAllPaths};
    case Action::ComputeDistinct:
      return {"direct", "UpdateAlone<Plainly, InSoftware>", kWalks};
    case Action::ComputePromised:
      return {"direct", "UpdateAlone<Atomically, InSoftware>", kWalks};
    case Action::Widen:
      return {"direct", "Widen", kWalks};
    case Action::Add:
      return {"reduce", "Accumulate<Sum>", kAllPaths, kPairWords};
    case Action::Subtract:
      return {"reduce", "SubtractPair", kAllPaths, kPairWords};
    case Action::And:
      return {"reduce", "Accumulate<BitAnd>", kAllPaths, kPairWords};
    case Action::Or:
      return {"reduce", "Accumulate<BitOr>", kAllPaths, kPairWords};
    case Action::Xor:
      return {"reduce", "Accumulate<BitXor>", kAllPaths, kPairWords};
    case Action::MaxHighSigned:
      return {"reduce", "RaiseHigh<Ascending, int>", kAllPaths, kSingleWord};
    case Action::MaxHighUnsigned:
      return {"reduce", "RaiseHigh<Ascending, uint>", kAllPaths, kSingleWord};
    case Action::MaxLow:
      return {"reduce", "RaiseLow<Ascending>", kAllPaths, kSingleWord};
    case Action::MinHighSigned:
      return {"reduce", "RaiseHigh<Descending, int>", kAllPaths, kSingleWord};
    case Action::MinHighUnsigned:
      return {"reduce", "RaiseHigh<Descending, uint>", kAllPaths, kSingleWord};
    case Action::MinLow:
      return {"reduce", "RaiseLow<Descending>", kAllPaths, kSingleWord};
    case Action::ResetProducts:
      return {"direct", "Reset<Product>", kSweeps};
    case Action::Multiply:
      return {"reduce", "AccumulateProduct", kAllPaths, kProductWords};
    case Action::ApplyProducts:
      return {"direct", "ApplyProduct", kSweeps};
    case Action::AddWord:
      return {"reduce", "AccumulateWord<AddWords>", kAllPaths, kSingleWord};
    case Action::MultiplyWord:
      return {
          "reduce", "AccumulateWord<MultiplyWords>", kAllPaths, kSingleWord};
    case Action::AndWord:
      return {"reduce", "AccumulateWord<AndWords>", kAllPaths, kSingleWord};
    case Action::OrWord:
      return {"reduce", "AccumulateWord<OrWords>", kAllPaths, kSingleWord};
    case Action::XorWord:
      return {"reduce", "AccumulateWord<XorWords>", kAllPaths, kSingleWord};
    case Action::RaiseWord:
      return {"reduce", "RaiseWord", kAllPaths, kSingleWord};
    case Action::AddFloat:
      return {"reduce", "AddFloat", kAllPaths, kSingleWord};
    case Action::ScaleFloat:
      return {"reduce", "ScaleFloat", kAllPaths, kPairWords};
    case Action::ZeroWords:
      return {"direct", "Reset<Greatest>", kSweeps};
    case Action::ClaimTickets:
      return {"reduce", "ClaimTicket", kAllButRows, kSingleWord};
    case Action::ChallengeTickets:
      return {"reduce", "ChallengeTicket", kAllPaths, kSingleWord};
    case Action::StoreWinners:
      return {"direct", "StoreWinner", kAllPaths};
    case Action::ListEntries:
      return {"direct", "ListEntry", kWalks};
    case Action::PlaceEntries:
      return {"direct", "PlaceEntry", kNarrowSweep};
    case Action::CountDigits:
      return {"collective", "CountDigits", kNarrowSweep};
    case Action::SumCounts:
      return {"collective", "SumCounts", kNarrowSweep};
    case Action::MoveEntries:
      return {"collective", "MoveEntries", kNarrowSweep};
    case Action::ReduceFloat16:
      return {"direct", "ReduceInOrder<Binary16>", kWalks};
    case Action::ReduceBFloat16:
      return {"direct", "ReduceInOrder<Brain16>", kWalks};
    case Action::ReduceFloat32:
      return {"direct", "ReduceInOrder<Binary32>", kWalks};
    case Action::ReduceFloat64:
      return {"direct", "ReduceInOrder<Binary64>", kWalks};
    case Action::ReduceComplex64:
      return {"direct", "ReduceInOrder<Complex<Binary32>>", kWalks};
    case Action::ListAndSeed:
      return {"direct", "ListAndSeed", kWalks};
    case Action::TotalBlocks:
      return {"direct", "TotalBlock", kNarrowSweep};
    case Action::CarryIntoBlocks:
      return {"direct", "CarryIntoBlock", kNarrowSweep};
    case Action::ScanBlocks:
      return {"direct", "ScanBlock", kNarrowSweep};
    case Action::SwapRuns:
      return {"direct", "SwapRuns", kNarrowSweep};
    case Action::Count:
      break;
  }
  throw std::logic_error("[Scatter64] No kernel has this action.");
}

} // namespace

int private_words(Action action) {
  return spelling(action).private_words;
}

bool has_kernel(Action action, Addressing addressing) {
  return std::ranges::count(
             spelling(action).paths, addressing, &Path::addressing) > 0;
}

std::string Kernel::name() const {
  auto words = spelling(action);
  bool reduces_rows = words.private_words > 0 && addressing == Addressing::Rows;
  std::string kernel = reduces_rows ? "reduce_rows" : words.kernel;
  for (auto& path : words.paths) {
    if (path.addressing == addressing && path.is_wide == is_wide) {
      auto action = words.action ? words.action + std::string(", ") : "";
      return kernel + "<" + action + path.name + ">";
    }
  }
  throw std::logic_error("[Scatter64] This action has no such path.");
}

std::vector<Kernel> all_kernels() {
  std::vector<Kernel> kernels;
  for (int number = 0; number < static_cast<int>(Action::Count); ++number) {
    auto action = static_cast<Action>(number);
    for (auto& path : spelling(action).paths) {
      kernels.push_back({action, path.addressing, path.is_wide});
    }
  }
  return kernels;
}

} // namespace mlx_scatter64::metal
