// The table of reductions. The C++, the shaders and (through the bindings)
// Python all read it. CONTRIBUTING.md has the steps for adding a row.

#pragma once

// Each ROW has the enumerator, the name of the method of `at`, the short name
// that ONNX and Keras use (if any), and then the fields of ReductionTraits,
// in reductions.h.
// clang-format off
#define SCATTER64_REDUCTIONS(ROW)                                                                          \
  /*                                  dtypes             on bools  identity  order       merge     engine */ \
  ROW(Set,      "set",         "",    kAnyDtype,         Set,      Zero,     Always,     Set,      Ticket)   \
  ROW(Add,      "add",         "add", kAnyDtype,         Or,       Zero,     ForFloats,  Add,      FetchOp)  \
  ROW(Subtract, "subtract",    "",    kInts | kFloats,   Subtract, Zero,     ForFloats,  Add,      FetchOp)  \
  ROW(Multiply, "multiply",    "mul", kAnyDtype,         And,      One,      ForFloats,  Multiply, Product)  \
  ROW(Divide,   "divide",      "",    kFloats,           Divide,   One,      ForFloats,  Multiply, Product)  \
  ROW(Maximum,  "maximum",     "max", kAnyDtype,         Or,       Least,    ForComplex, Maximum,  Extremum) \
  ROW(Minimum,  "minimum",     "min", kAnyDtype,         And,      Greatest, ForComplex, Minimum,  Extremum) \
  ROW(And,      "bitwise_and", "",    kBools | kInts,    And,      AllBits,  Never,      And,      FetchOp)  \
  ROW(Or,       "bitwise_or",  "",    kBools | kInts,    Or,       Zero,     Never,      Or,       FetchOp)  \
  ROW(Xor,      "bitwise_xor", "",    kBools | kInts,    Xor,      Zero,     Never,      Xor,      FetchOp)
// clang-format on

namespace mlx_scatter64 {

enum class Reduction : unsigned int {
#define SCATTER64_ENUMERATOR(name, ...) name,
  SCATTER64_REDUCTIONS(SCATTER64_ENUMERATOR)
#undef SCATTER64_ENUMERATOR
};

} // namespace mlx_scatter64
