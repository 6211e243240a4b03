// Every specialisation of the shaders in kernels/. The planner can name no
// other, so building all_kernels() builds all that it can ask for.

#pragma once

#include <string>
#include <vector>

namespace mlx_scatter64::metal {

enum class Action {
  Store,
  CopyWords,
  Fetch,
  FoldIndices,
  UpdateDistinct,
  UpdatePromised,
  ComputeDistinct,
  ComputePromised,
  Widen,
  Add,
  Subtract,
  And,
  Or,
  Xor,
  MaxHighSigned,
  MaxHighUnsigned,
  MaxLow,
  MinHighSigned,
  MinHighUnsigned,
  MinLow,
  ResetProducts,
  Multiply,
  ApplyProducts,
  AddWord,
  MultiplyWord,
  AndWord,
  OrWord,
  XorWord,
  RaiseWord,
  AddFloat,
  ScaleFloat,
  ZeroWords,
  ClaimTickets,
  ChallengeTickets,
  StoreWinners,
  ListEntries,
  PlaceEntries,
  CountDigits,
  SumCounts,
  MoveEntries,
  ReduceFloat16,
  ReduceBFloat16,
  ReduceFloat32,
  ReduceFloat64,
  ReduceComplex64,
  ListAndSeed,
  TotalBlocks,
  CarryIntoBlocks,
  ScanBlocks,
  SwapRuns,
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

/** Words in each cell of a private table, or 0 if the action does not reduce.
 */
int private_words(Action action);

bool has_kernel(Action action, Addressing addressing);

struct Kernel {
  Action action;
  Addressing addressing;
  /** Whether offsets take 64 bits. */
  bool is_wide;

  /** The template and its arguments, as the shader spells them. */
  std::string name() const;
};

std::vector<Kernel> all_kernels();

} // namespace mlx_scatter64::metal
