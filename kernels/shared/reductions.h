// What the rows of reduction_table.h mean, and what each does to two values.

#pragma once

#include "kernels/shared/encoding.h"
#include "kernels/shared/reduction_table.h"

using mlx_scatter64::Reduction;

// Flags for classes of dtype. Complex numbers count as floats.
enum : uint32_t {
  kBools = 1,
  kInts = 2,
  kFloats = 4,
  kAnyDtype = kBools | kInts | kFloats,
};

enum class Identity { Zero, One, AllBits, Least, Greatest };

// When the order of a slot's updates can change its result. Float arithmetic
// rounds, and complex numbers can tie while their bits differ.
enum class OrderMatters { Never, ForFloats, ForComplex, Always };

// How the GPU combines updates that may share a slot. Each is a family of
// the engines in kernels/scatter/engines, from which the planner picks by
// dtype.
enum class Engine {
  // Picks one winning update, and then copies it.
  Ticket,
  // One of Metal's atomic fetch-and-op functions, on each 32-bit word.
  FetchOp,
  // Multiplies the updates together, by compare-exchange.
  Product,
  // Keeps the value that is furthest from the identity.
  Extremum,
};

struct ReductionTraits {
  uint32_t dtypes;
  // What runs for bools instead, so that the byte stays 0 or 1.
  Reduction on_bools;
  // What a slot starts from if only its updates are to count. `set` has no true
  // identity, since any update replaces any value.
  Identity identity;
  OrderMatters order_matters;
  // The reduction that applies a partial result to a slot.
  Reduction merge;
  Engine engine;
};

constexpr ReductionTraits traits_of(Reduction reduction) {
  switch (reduction) {
#define SCATTER64_CASE(                                             \
    name, method, short_name, dtypes, bools, unit, order, by, kind) \
  case Reduction::name:                                             \
    return {                                                        \
        dtypes,                                                     \
        Reduction::bools,                                           \
        Identity::unit,                                             \
        OrderMatters::order,                                        \
        Reduction::by,                                              \
        Engine::kind};
    SCATTER64_REDUCTIONS(SCATTER64_CASE)
#undef SCATTER64_CASE
  }
  return {};
}

// The engines' code knows only these reductions. Without this check, a new row
// would silently run as one of them.
constexpr bool engine_implements(Reduction reduction) {
  ReductionTraits traits = traits_of(reduction);
  switch (traits.engine) {
    case Engine::Ticket:
      return reduction == Reduction::Set;
    case Engine::FetchOp:
      // For integers it takes any reduction that core/fetch_ops.metal lists.
      return (traits.dtypes & kFloats) == 0u || reduction == Reduction::Add ||
          reduction == Reduction::Subtract;
    case Engine::Product:
      return reduction == Reduction::Multiply || reduction == Reduction::Divide;
    case Engine::Extremum:
      return reduction == Reduction::Maximum || reduction == Reduction::Minimum;
  }
  return false;
}

#define SCATTER64_CHECK(name, ...) \
  static_assert(engine_implements(Reduction::name), "No engine runs " #name);
SCATTER64_REDUCTIONS(SCATTER64_CHECK)
#undef SCATTER64_CHECK

// These two run for every update. They compare instead of reading the table,
// because a compiler may leave traits_of() as a call, which stops it from
// vectorizing the loop. engine_implements() keeps them complete.

// For a reduction that rounds: whether it is a sum, and not a product.
constexpr bool is_sum(Reduction reduction) {
  return reduction == Reduction::Add || reduction == Reduction::Subtract;
}

// For an extremum: whether it is a maximum.
constexpr bool keeps_greatest(Reduction reduction) {
  return reduction == Reduction::Maximum;
}

// Whether each update is rounded into its slot.
constexpr bool rounds(Reduction reduction, Encoding encoding) {
  return is_float(encoding) &&
      traits_of(reduction).order_matters == OrderMatters::ForFloats;
}

constexpr bool depends_on_order(Reduction reduction, Encoding encoding) {
  OrderMatters order = traits_of(reduction).order_matters;
  return order == OrderMatters::Always || rounds(reduction, encoding) ||
      (order == OrderMatters::ForComplex && encoding == Encoding::Complex64);
}

constexpr uint64_t
identity_bits(Reduction reduction, Encoding encoding, uint32_t bytes) {
  switch (traits_of(reduction).identity) {
    case Identity::Zero:
      break;
    case Identity::One:
      return bits_of_one(encoding);
    case Identity::AllBits:
      return all_bits(bytes);
    case Identity::Least:
      return bits_of_least(encoding, bytes);
    case Identity::Greatest:
      return bits_of_greatest(encoding, bytes);
  }
  return 0u;
}

// The arithmetic. These switches have no default, so that the compiler asks for
// a case for each new row. Maximum and minimum compare ordered keys instead:
// see ordered_key.h.

// T is unsigned, so that it wraps. Only the low bits of the result count.
template <typename T>
inline T combine_integers(T slot, T update, Reduction reduction) {
  switch (reduction) {
    case Reduction::Set:
      return update;
    case Reduction::Add:
      return slot + update;
    case Reduction::Subtract:
      return slot - update;
    case Reduction::Multiply:
      return slot * update;
    case Reduction::And:
      return slot & update;
    case Reduction::Or:
      return slot | update;
    case Reduction::Xor:
      return slot ^ update;
    case Reduction::Divide:
    case Reduction::Maximum:
    case Reduction::Minimum:
      break;
  }
  return slot;
}

// For the reductions that round. A Number has the four operations, on its Bits.
template <typename Number>
inline typename Number::Bits combine_floats(
    typename Number::Bits slot,
    typename Number::Bits update,
    Reduction reduction) {
  switch (reduction) {
    case Reduction::Add:
      return Number::add(slot, update);
    case Reduction::Subtract:
      return Number::subtract(slot, update);
    case Reduction::Multiply:
      return Number::multiply(slot, update);
    case Reduction::Divide:
    case Reduction::Set:
    case Reduction::Maximum:
    case Reduction::Minimum:
    case Reduction::And:
    case Reduction::Or:
    case Reduction::Xor:
      break;
  }
  // engine_implements() lets no other reduction round. A fifth outcome here
  // would cost a deterministic sum about 20% more instructions on the GPU.
  return Number::divide(slot, update);
}
