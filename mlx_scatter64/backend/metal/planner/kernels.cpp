#include "mlx_scatter64/backend/metal/planner/kernels.h"

#include <algorithm>
#include <span>
#include <stdexcept>

#include "mlx_scatter64/reductions.h"

namespace mlx_scatter64::metal {

namespace {

// A template in the shaders, and the file that defines it.
struct Symbol {
  const char* name;
  const char* file;
};

constexpr Symbol kDirect{"direct", "kernels/launch/direct.metal"};
constexpr Symbol kCopy{"copy_words", "kernels/launch/copy.metal"};
constexpr Symbol kCollective{"collective", "kernels/launch/collective.metal"};
constexpr Symbol kReduce{"reduce", "kernels/launch/reduce.metal"};
constexpr Symbol kReduceRows{"reduce_rows", "kernels/launch/reduce_rows.metal"};

struct Path {
  Addressing addressing;
  bool is_wide;
  Symbol symbol;
};

constexpr auto kFlatFile = "kernels/launch/flat.metal";
constexpr auto kRowsFile = "kernels/launch/rows.metal";
constexpr auto kWalkFile = "kernels/launch/walk.metal";
constexpr Path kSweep{Addressing::Sweep, false, {"SweepPath<int>", kFlatFile}};
constexpr Path kWideSweep{
    Addressing::Sweep,
    true,
    {"SweepPath<long>", kFlatFile}};
constexpr Path kWalk{Addressing::Walk, false, {"WalkPath<int>", kWalkFile}};
constexpr Path kWideWalk{Addressing::Walk, true, {"WalkPath<long>", kWalkFile}};
// Arrays that need 64-bit offsets are rare, so these have no wide form.
constexpr Path kFlat32{
    Addressing::Flat32,
    false,
    {"FlatPath<Index32>", kFlatFile}};
constexpr Path kFlat64{
    Addressing::Flat64,
    false,
    {"FlatPath<Index64>", kFlatFile}};
constexpr Path kRows{Addressing::Rows, false, {"RowPath", kRowsFile}};

constexpr Path kNarrowSweep[] = {kSweep};
constexpr Path kSweeps[] = {kSweep, kWideSweep};
constexpr Path kWalks[] = {kWalk, kWideWalk};
constexpr Path kAllButRows[] = {kWalk, kWideWalk, kFlat32, kFlat64};
constexpr Path kAllPaths[] = {kWalk, kWideWalk, kFlat32, kFlat64, kRows};

constexpr auto kHashTable = "kernels/algorithms/hash_table.metal";
constexpr auto kKeyTable = "kernels/algorithms/key_table.metal";
constexpr auto kMarks = "kernels/algorithms/marks.metal";
constexpr auto kSort = "kernels/algorithms/sort.metal";
constexpr auto kFixedPoint = "kernels/engines/fixed_point.metal";
constexpr auto kFloatSum = "kernels/engines/float_sum.metal";
constexpr auto kGroups = "kernels/engines/groups.metal";
constexpr auto kMove = "kernels/engines/move.metal";
constexpr auto kNonzero = "kernels/engines/nonzero.metal";
constexpr auto kOrdered = "kernels/engines/ordered.metal";
constexpr auto kPair = "kernels/engines/pair.metal";
constexpr auto kPrefix = "kernels/engines/prefix.metal";
constexpr auto kProduct = "kernels/engines/product.metal";
constexpr auto kRowCounts = "kernels/engines/row_counts.metal";
constexpr auto kTicket = "kernels/engines/ticket.metal";
constexpr auto kTies = "kernels/engines/ties.metal";
constexpr auto kUnique = "kernels/engines/unique.metal";
constexpr auto kWiden = "kernels/engines/widen.metal";
constexpr auto kWord = "kernels/engines/word.metal";

struct Definition {
  Symbol kernel;
  // Its name is null for a kernel that takes no action as an argument.
  Symbol action;
  std::span<const Path> paths;
  int private_words = 0;
};

Definition direct(Symbol action, std::span<const Path> paths) {
  return {kDirect, action, paths};
}

Definition collective(Symbol action) {
  return {kCollective, action, kNarrowSweep};
}

Definition reducing(
    Symbol action,
    int cell_words,
    std::span<const Path> paths = kAllPaths) {
  return {kReduce, action, paths, cell_words};
}

Definition definition_of(Action action) {
  using enum Action;
  switch (action) {
    case Store:
      return direct({"Store", kMove}, kWalks);
    case CopyWords:
      return {kCopy, {nullptr, kCopy.file}, kNarrowSweep};
    case Gather:
      return direct({"Gather", kMove}, kAllPaths);
    case FindTies:
      return direct({"FindTies", kTies}, kAllPaths);
    case MergeIndices:
      return direct({"MergeIndices", kMove}, kWalks);
    case Widen:
      return direct({"Widen", kWiden}, kWalks);
    case Fill:
      return direct({"Fill", kHashTable}, kSweeps);
    case UpdateSlice:
      return direct(
          {"UpdateUnique<NonAtomic, HardwareArithmetic>", kUnique}, kWalks);
    case UpdateSliceInSoftware:
      return direct(
          {"UpdateUnique<NonAtomic, SoftwareArithmetic>", kUnique}, kWalks);
    case UpdateUnique:
      return direct(
          {"UpdateUnique<RelaxedAtomic, HardwareArithmetic>", kUnique},
          kAllPaths);
    case UpdateUniqueInSoftware:
      return direct(
          {"UpdateUnique<RelaxedAtomic, SoftwareArithmetic>", kUnique}, kWalks);
    case AccumulatePair:
      return reducing({"AccumulatePair", kPair}, kPairWords);
    case WidenIntoPair:
      return reducing({"WidenIntoPair", kPair}, kPairWords);
    case MaxHighSigned:
      return reducing({"ExtremumHigh<Ascending, int>", kPair}, kSingleWord);
    case MaxHighUnsigned:
      return reducing({"ExtremumHigh<Ascending, uint>", kPair}, kSingleWord);
    case MaxLow:
      return reducing({"ExtremumLow<Ascending>", kPair}, kSingleWord);
    case MinHighSigned:
      return reducing({"ExtremumHigh<Descending, int>", kPair}, kSingleWord);
    case MinHighUnsigned:
      return reducing({"ExtremumHigh<Descending, uint>", kPair}, kSingleWord);
    case MinLow:
      return reducing({"ExtremumLow<Descending>", kPair}, kSingleWord);
    case ResetProducts:
      return direct({"Reset<Product>", kProduct}, kSweeps);
    case AccumulateProduct:
      return reducing({"AccumulateProduct", kProduct}, kProductWords);
    case WidenIntoProduct:
      return reducing({"WidenIntoProduct", kProduct}, kProductWords, kWalks);
    case ApplyProducts:
      return direct({"ApplyProduct", kProduct}, kSweeps);
    case AccumulateWord:
      return reducing({"AccumulateWord", kWord}, kSingleWord);
    case MultiplyWord:
      return reducing(
          {"AccumulateWord<Reduction::Multiply>", kWord}, kSingleWord);
    case WidenAndAddWord:
      return reducing({"WidenIntoWord<Reduction::Add>", kWord}, kSingleWord);
    case WidenAndMultiplyWord:
      return reducing(
          {"WidenIntoWord<Reduction::Multiply>", kWord}, kSingleWord, kWalks);
    case Extremum32:
      return reducing({"Extremum32", kWord}, kSingleWord);
    case ScaleFloat:
      return reducing({"ScaleFloat", kWord}, kPairWords);
    case AddFloat:
      return reducing({"AddFloat", kFloatSum}, kSingleWord);
    case ResetTotals:
      return direct({"Reset<FloatSum>", kFloatSum}, kSweeps);
    case AddToTotals:
      return reducing({"AddToTotal", kFloatSum}, kSingleWord);
    case RoundTotals:
      return direct({"RoundTotal", kFloatSum}, kSweeps);
    case FindLevels32:
      return reducing({"FindLevel<Fixed32>", kFixedPoint}, kSingleWord);
    case FindLevels64:
      return reducing({"FindLevel<Fixed64>", kFixedPoint}, kSingleWord);
    case AddFixedPoint32:
      return reducing({"AddFixedPoint<Fixed32>", kFixedPoint}, kFixed32Words);
    case AddFixedPoint64:
      return reducing({"AddFixedPoint<Fixed64>", kFixedPoint}, kFixed64Words);
    case RoundFixedPoint32:
      return direct({"RoundFixedPoint<Fixed32>", kFixedPoint}, kSweeps);
    case RoundFixedPoint64:
      return direct({"RoundFixedPoint<Fixed64>", kFixedPoint}, kSweeps);
    case CountRows:
      return reducing({"CountRow", kRowCounts}, kSingleWord, kWalks);
    case SelectRows:
      return direct({"SelectRow", kRowCounts}, kWalks);
    case ZeroWords:
      return direct({"Reset<MaxMonoid>", kHashTable}, kSweeps);
    case RecordLastUpdate:
      return reducing({"RecordLastUpdate", kTicket}, kSingleWord, kAllButRows);
    case RecordBestUpdate:
      return reducing({"RecordBestUpdate", kTicket}, kSingleWord);
    case StoreWinners:
      return direct({"StoreWinner", kTicket}, kAllPaths);
    case MakeEntries:
      return direct({"MakeEntry", kSort}, kWalks);
    case SortByCounting:
      return direct({"SortByCounting", kSort}, kNarrowSweep);
    case CountDigits:
      return collective({"CountDigits", kSort});
    case SumCounts:
      return collective({"SumCounts", kSort});
    case MoveEntries:
      return collective({"MoveEntries", kSort});
    case ReduceFloat16:
      return direct(
          {"ReduceInOrder<RoundOnce<Binary16, Binary64>>", kOrdered}, kWalks);
    case ReduceBFloat16:
      return direct(
          {"ReduceInOrder<RoundOnce<BFloat16, Binary64>>", kOrdered}, kWalks);
    case ReduceFloat32:
      return direct(
          {"ReduceInOrder<RoundEachStep<Binary32>>", kOrdered}, kWalks);
    case ReduceFloat64:
      return direct(
          {"ReduceInOrder<RoundEachStep<Binary64>>", kOrdered}, kWalks);
    case ReduceComplex64:
      return direct(
          {"ReduceInOrder<RoundEachStep<Complex<Binary32>>>", kOrdered},
          kWalks);
    case MakeEntriesAndSeed:
      return direct({"MakeEntryAndSeed", kPrefix}, kWalks);
    case TotalBlocks:
      return direct({"TotalBlock", kPrefix}, kNarrowSweep);
    case CarryIntoBlocks:
      return direct({"CarryIntoBlock", kPrefix}, kNarrowSweep);
    case ScanBlocks:
      return direct({"ScanBlock", kPrefix}, kNarrowSweep);
    case CompareAndSwapRuns:
      return direct({"CompareAndSwapRuns", kPrefix}, kNarrowSweep);
    case SumMarks:
      return collective({"SumMarks", kMarks});
    case MarkNonzero:
      return collective({"Mark<IsNonzero>", kNonzero});
    case MarkNonzeroBytes:
      return collective({"Mark<IsNonzeroByte>", kNonzero});
    case ListPositions:
      return collective({"List<Positions>", kMarks});
    case ListCoordinates:
      return collective({"List<Coordinates>", kNonzero});
    case InsertSample:
      return direct({"InsertSample", kKeyTable}, kNarrowSweep);
    case InsertKeys32:
      return direct({"InsertKey<ShortKeys<uint>>", kKeyTable}, kNarrowSweep);
    case InsertKeys64:
      return direct({"InsertKey<ShortKeys<ulong>>", kKeyTable}, kNarrowSweep);
    case InsertAnyKeys:
      return direct({"InsertKey<AnyKeys>", kKeyTable}, kNarrowSweep);
    case FindKeys32:
      return direct({"FindKey<ShortKeys<uint>>", kKeyTable}, kNarrowSweep);
    case FindKeys64:
      return direct({"FindKey<ShortKeys<ulong>>", kKeyTable}, kNarrowSweep);
    case FindAnyKeys:
      return direct({"FindKey<AnyKeys>", kKeyTable}, kNarrowSweep);
    case MarkFirstRows:
      return collective({"Mark<IsFirstRow>", kGroups});
    case NumberFirstRows:
      return collective({"List<NumberedRows>", kGroups});
    case ListRowsToSort:
      return collective({"List<RowsToSort>", kGroups});
    case NextSortKeys:
      return direct({"NextSortKey", kGroups}, kNarrowSweep);
    case NumberSortedRows:
      return direct({"NumberSortedRows", kGroups}, kNarrowSweep);
    case Count:
      break;
  }
  throw std::logic_error("[Scatter64] No kernel has this action.");
}

// Whether the action is a template on the reductions of the FetchOp engine.
bool takes_reduction(Action action) {
  return action == Action::AccumulatePair || action == Action::AccumulateWord;
}

// The three templates that a kernel is made of.
struct Parts {
  Symbol kernel;
  Symbol action;
  Symbol path;
};

Parts parts_of(const Kernel& kernel) {
  auto definition = definition_of(kernel.action);
  bool reduces_rows =
      definition.private_words > 0 && kernel.addressing == Addressing::Rows;
  for (auto& path : definition.paths) {
    if (path.addressing == kernel.addressing &&
        path.is_wide == kernel.is_wide) {
      return {
          reduces_rows ? kReduceRows : definition.kernel,
          definition.action,
          path.symbol};
    }
  }
  throw std::logic_error("[Scatter64] This action has no such path.");
}

} // namespace

int private_words(Action action) {
  return definition_of(action).private_words;
}

bool has_kernel(Action action, Addressing addressing) {
  auto paths = definition_of(action).paths;
  return std::ranges::count(paths, addressing, &Path::addressing) > 0;
}

std::string Kernel::name() const {
  auto parts = parts_of(*this);
  auto text = std::string(parts.kernel.name) + "<";
  if (parts.action.name) {
    text += parts.action.name;
    if (takes_reduction(action)) {
      text +=
          std::string("<Reduction::") + names_of(reduction).enumerator + ">";
    }
    text += ", ";
  }
  return text + parts.path.name + ">";
}

std::vector<std::string_view> Kernel::files() const {
  auto parts = parts_of(*this);
  return {parts.path.file, parts.action.file, parts.kernel.file};
}

std::vector<Kernel> all_kernels() {
  std::vector<Kernel> kernels;
  for (int number = 0; number < static_cast<int>(Action::Count); ++number) {
    auto action = static_cast<Action>(number);
    for (auto& path : definition_of(action).paths) {
      Kernel kernel{action, path.addressing, path.is_wide};
      if (!takes_reduction(action)) {
        kernels.push_back(kernel);
        continue;
      }
      for (auto& row : kReductions) {
        if (traits_of(row.reduction).engine == Engine::FetchOp) {
          kernel.reduction = row.reduction;
          kernels.push_back(kernel);
        }
      }
    }
  }
  return kernels;
}

} // namespace mlx_scatter64::metal
