// The atomic operation that each reduction of the FetchOp engine runs as.
//
// `Words` is an operation on 32-bit words, and operand() turns an update into
// what that operation is given. So a subtraction adds the negated update.

#pragma once

#include "kernels/core/monoids.metal"

template <Reduction R>
struct FetchOp;

#define SCATTER64_FETCH_OP(name, Op, expression) \
  template <>                                    \
  struct FetchOp<Reduction::name> {              \
    typedef Op Words;                            \
    template <typename T>                        \
    static constexpr T operand(T update) {       \
      return expression;                         \
    }                                            \
  }

SCATTER64_FETCH_OP(Add, AddWords, update);
SCATTER64_FETCH_OP(Subtract, AddWords, T(0) - update);
SCATTER64_FETCH_OP(And, AndWords, update);
SCATTER64_FETCH_OP(Or, OrWords, update);
SCATTER64_FETCH_OP(Xor, XorWords, update);
// Only for elements of 32 bits or less. Wider ones use the product engine.
SCATTER64_FETCH_OP(Multiply, MultiplyWords, update);
#undef SCATTER64_FETCH_OP

// Every row of the table that names this engine must have a line above. The
// public header cannot include the table, so its identities are checked too.
template <Reduction R>
constexpr bool agrees_with_table() {
  if constexpr (traits_of(R).engine == Engine::FetchOp) {
    uint identity = uint(identity_bits(R, Encoding::Unsigned, 4u));
    return FetchOp<R>::operand(identity) == FetchOp<R>::Words::identity();
  }
  return true;
}

#define SCATTER64_CHECK(name, ...) \
  static_assert(agrees_with_table<Reduction::name>(), "Wrong identity: " #name);
SCATTER64_REDUCTIONS(SCATTER64_CHECK)
#undef SCATTER64_CHECK
