// Every specialisation of the shaders in kernels/. The planner can name no
// other, so building all_kernels() builds all that it can ask for.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/shared/params.h"

namespace mlx_scatter64::metal {

/** What a kernel does at each site. kernels.cpp says where each is defined. */
enum class Action {
  // Moving data.
  Store,
  CopyWords,
  Gather,
  FindTies,
  MergeIndices,
  Widen,
  Fill,
  // Updates that share no slot, since the index is a slice or the like.
  UpdateSlice,
  UpdateSliceInSoftware,
  // The same, because the user passed unique_indices=True.
  UpdateUnique,
  UpdateUniqueInSoftware,
  // The pair engine. The first has a kernel for each reduction.
  AccumulatePair,
  WidenIntoPair,
  MaxHighSigned,
  MaxHighUnsigned,
  MaxLow,
  MinHighSigned,
  MinHighUnsigned,
  MinLow,
  // The product engine.
  ResetProducts,
  AccumulateProduct,
  WidenIntoProduct,
  ApplyProducts,
  // The word engine. The first has a kernel for each reduction.
  AccumulateWord,
  MultiplyWord,
  WidenAndAddWord,
  WidenAndMultiplyWord,
  Extremum32,
  ScaleFloat,
  // The float engine.
  AddFloat,
  ResetTotals,
  AddToTotals,
  RoundTotals,
  // The fixed-point engine, and the choice of the rows that need it.
  FindLevels32,
  FindLevels64,
  AddFixedPoint32,
  AddFixedPoint64,
  RoundFixedPoint32,
  RoundFixedPoint64,
  CountRows,
  SelectRows,
  // The ticket engine.
  ZeroWords,
  RecordLastUpdate,
  RecordBestUpdate,
  StoreWinners,
  // The sort.
  MakeEntries,
  SortByCounting,
  CountDigits,
  SumCounts,
  MoveEntries,
  // The ordered engine.
  ReduceFloat16,
  ReduceBFloat16,
  ReduceFloat32,
  ReduceFloat64,
  ReduceComplex64,
  // The prefix engine.
  MakeEntriesAndSeed,
  TotalBlocks,
  CarryIntoBlocks,
  ScanBlocks,
  CompareAndSwapRuns,
  // Marks, and nonzero.
  SumMarks,
  MarkNonzero,
  MarkNonzeroBytes,
  ListPositions,
  ListCoordinates,
  // The table of keys, and the numbering of groups.
  InsertSample,
  InsertKeys32,
  InsertKeys64,
  InsertAnyKeys,
  FindKeys32,
  FindKeys64,
  FindAnyKeys,
  MarkFirstRows,
  NumberFirstRows,
  ListRowsToSort,
  NextSortKeys,
  NumberSortedRows,
  // The number of actions.
  Count,
};

/** How a kernel finds its sites. Each is one of the shaders' paths. */
enum class Addressing {
  /** Any layout. */
  Walk,
  /** Consecutive slots, and no updates. */
  Sweep,
  /** One contiguous index array of 32 or 64 bits, into a contiguous target. */
  Flat32,
  Flat64,
  /** One index array, each of whose indices names a row. */
  Rows,
};

/** Words in each cell of a private table, or 0 if the action has no table. */
int private_words(Action action);

bool has_kernel(Action action, Addressing addressing);

struct Kernel {
  Action action;
  Addressing addressing;
  /** Whether offsets take 64 bits. */
  bool is_wide;
  /** Ignored unless the action has a kernel for each reduction. */
  Reduction reduction = Reduction::Set;

  /** The template and its arguments, as the shader spells them. */
  std::string name() const;
  /** The files that define the template and its arguments. */
  std::vector<std::string_view> files() const;
};

std::vector<Kernel> all_kernels();

} // namespace mlx_scatter64::metal
