// The jvp and vjp rules. They are made of scatters and gathers, so they can be
// differentiated again. linear.h explains the form that they take.
//
// For complex values, MLX's vjp is the conjugate of the transpose. Indices,
// masks and arrays of integers have a derivative of zero.

#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/ops/primitives.h"
#include "mlx_scatter64/transforms/linear.h"

namespace mlx_scatter64 {

namespace {

using namespace derivatives;

// In at least float32, as a count can be past the range of float16.
array share_of(const array& change, const array& count, mx::Stream s) {
  auto wide = mx::promote_types(change.dtype(), mx::float32);
  auto part = mx::divide(change, mx::astype(count, wide, s), s);
  return mx::astype(part, change.dtype(), s);
}

// Whether each update of a `set` is the one that its slot keeps.
array is_winner(const Primal& call) {
  auto s = call.s;
  auto shape = call.selection.index_shape;
  double count = element_count(shape);
  shape.resize(call.selection.shape.size() - call.spec.index.index_dim, 1);
  auto tickets = mx::reshape(mx::arange(1, count + 1, mx::uint32, s), shape, s);
  auto none = call.in_every_slot(array(0, mx::uint32));
  return mx::equal(
      call.read(call.reduce(Reduction::Set, none, tickets)), tickets, s);
}

// The values that tie for a maximum or minimum share its gradient equally.
Linear linearize_extremum(const Primal& call, const array& result) {
  auto s = call.s;
  auto update_ties = call.ties_with(result);
  auto tied_updates = call.count_by_slot(update_ties);
  bool includes_operand = call.spec.options.include_self;
  // A NaN always wins, but equals nothing.
  auto operand_ties = includes_operand
      ? mx::logical_or(
            mx::equal(call.operand, result, s), mx::isnan(call.operand, s), s)
      : mx::equal(tied_updates, array(0u), s);
  auto count = includes_operand ? mx::add(tied_updates, operand_ties, s)
                                : mx::maximum(tied_updates, array(1u), s);
  auto share = [&call, s](const array& tied, const array& among) {
    return [=, &call](const array& change) {
      return compat::where(tied, share_of(change, among, s), call.number(0), s);
    };
  };
  return {
      share(operand_ties, count),
      share(update_ties, call.read(count, 1)),
      [=, &call](const array& slots) {
        return call.read_where(update_ties, share_of(slots, count, s));
      }};
}

/** The result borrows `call`. */
Linear linearize(const Primal& call, Reduction reduction, const array& result) {
  auto s = call.s;
  auto same = [](const array& change) { return change; };
  auto scaled = [&call, reduction](const array& change) {
    return call.reduce(reduction, change, call.updates);
  };
  auto times = [s](const array& weights) {
    return [s, weights](const array& change) {
      return mx::multiply(change, weights, s);
    };
  };
  switch (reduction) {
    case Reduction::Set: {
      auto cleared = [&call](const array& change) {
        return call.reduce(Reduction::Set, change, call.number(0));
      };
      auto of_winners = [&call, s](const array& change) {
        return call.has_duplicates()
            ? compat::where(is_winner(call), change, call.number(0), s)
            : change;
      };
      return {cleared, of_winners};
    }
    case Reduction::Add:
      return {same, same};
    case Reduction::Subtract:
      return {same, times(call.number(-1))};
    case Reduction::Multiply:
      return call.has_duplicates()
          ? linearize_scaling(call, reduction)
          : Linear{scaled, times(call.read(call.operand))};
    case Reduction::Divide:
      return linearize_scaling(call, reduction);
    case Reduction::Maximum:
    case Reduction::Minimum:
      return linearize_extremum(call, result);
    case Reduction::And:
    case Reduction::Or:
    case Reduction::Xor:
      break;
  }
  throw std::logic_error("[Scatter64] Only floats have a derivative.");
}

/** The tangents of the operand and the updates, where they have one. */
struct Tangents {
  std::optional<array> operand;
  std::optional<array> updates;

  Tangents(
      const Primal& call,
      const Arrays& tangents,
      const std::vector<int>& argnums) {
    for (size_t i = 0; i < argnums.size(); ++i) {
      if (call.is_differentiable() && argnums[i] < kFirstIndex) {
        (argnums[i] == kOperand ? operand : updates) =
            mx::astype(tangents[i], call.operand.dtype(), call.s);
      }
    }
  }
};

template <typename OfOperand, typename OfUpdates>
Arrays cotangents_of(
    const Primal& call,
    const Arrays& primals,
    const std::vector<int>& argnums,
    OfOperand of_operand,
    OfUpdates of_updates) {
  Arrays cotangents;
  for (int arg : argnums) {
    if (!call.is_differentiable() || arg >= kFirstIndex) {
      cotangents.push_back(mx::zeros_like(primals[arg], call.s));
    } else if (arg == kOperand) {
      cotangents.push_back(of_operand());
    } else {
      cotangents.push_back(call.sum_to_updates(of_updates()));
    }
  }
  return cotangents;
}

} // namespace

Arrays Scatter::jvp(
    const Arrays& primals,
    const Arrays& tangents,
    const std::vector<int>& argnums) {
  Primal call(*this, primals);
  Tangents change(call, tangents, argnums);
  auto total = call.in_every_slot(call.number(0));
  if (!change.operand && !change.updates) {
    return {total};
  }
  auto result = call.reduce(spec_.reduction, call.operand, call.updates);
  auto linear = linearize(call, spec_.reduction, result);
  if (change.operand) {
    total = linear.through_operand(*change.operand);
  }
  if (change.updates) {
    total = call.reduce(Reduction::Add, total, linear.weigh(*change.updates));
  }
  return {total};
}

Arrays Scatter::vjp(
    const Arrays& primals,
    const Arrays& cotangents,
    const std::vector<int>& argnums,
    const Arrays& outputs) {
  Primal call(*this, primals);
  auto linear = call.is_differentiable()
      ? linearize(call, spec_.reduction, outputs[0])
      : Linear{};
  // Only products and quotients have weights that are not real.
  bool scales = traits_of(spec_.reduction).merge == Reduction::Multiply;
  auto conjugated = [&](const array& z) {
    return scales ? mx::conjugate(z, call.s) : z;
  };
  auto cotangent = conjugated(cotangents[0]);
  return cotangents_of(
      call,
      primals,
      argnums,
      [&] { return conjugated(linear.through_operand(cotangent)); },
      [&] {
        return conjugated(
            linear.read_and_weigh ? linear.read_and_weigh(cotangent)
                                  : linear.weigh(call.read(cotangent)));
      });
}

Arrays FloatMean::jvp(
    const Arrays& primals,
    const Arrays& tangents,
    const std::vector<int>& argnums) {
  Primal call(*this, primals);
  Tangents change(call, tangents, argnums);
  auto zeros = call.in_every_slot(call.number(0));
  if (!change.operand && !change.updates) {
    return {zeros};
  }
  call.inputs[kOperand] = change.operand.value_or(zeros);
  call.inputs[kUpdates] = change.updates.value_or(call.number(0));
  return {of(call)};
}

Arrays FloatMean::vjp(
    const Arrays& primals,
    const Arrays& cotangents,
    const std::vector<int>& argnums,
    const Arrays&) {
  Primal call(*this, primals);
  auto s = call.s;
  auto terms = mx::add(
      mx::astype(primals.back(), mx::int64, s),
      array(spec_.options.include_self),
      s);
  auto share = share_of(cotangents[0], mx::maximum(terms, array(1), s), s);
  return cotangents_of(
      call,
      primals,
      argnums,
      [&] { return share; },
      [&] { return call.read(share); });
}

Arrays
Updating::jvp(const Arrays& primals, const Arrays&, const std::vector<int>&) {
  Arrays zeros{mx::zeros_like(primals[kOperand], stream())};
  if (dynamic_cast<Atomic*>(this)) {
    zeros.push_back(
        mx::zeros(Selection(primals, spec_).shape, zeros[0].dtype(), stream()));
  }
  return zeros;
}

Arrays Updating::vjp(
    const Arrays& primals,
    const Arrays&,
    const std::vector<int>& argnums,
    const Arrays&) {
  return zero_cotangents(primals, argnums, stream());
}

Arrays Gather::jvp(
    const Arrays& primals,
    const Arrays& tangents,
    const std::vector<int>& argnums) {
  Primal call(*this, primals);
  if (dynamic_cast<Ties*>(this)) {
    return {mx::zeros(call.selection.shape, mx::bool_, call.s)};
  }
  Tangents change(call, tangents, argnums);
  auto zero = call.number(0);
  auto slots = change.operand.value_or(call.in_every_slot(zero));
  return {call.read(slots, change.updates.value_or(zero))};
}

Arrays Gather::vjp(
    const Arrays& primals,
    const Arrays& cotangents,
    const std::vector<int>& argnums,
    const Arrays&) {
  Primal call(*this, primals);
  auto zeros = call.in_every_slot(call.number(0));
  return cotangents_of(
      call,
      primals,
      argnums,
      [&] { return call.sum_by_slot(cotangents[0]); },
      [&] { return call.read(zeros, cotangents[0]); });
}

} // namespace mlx_scatter64
