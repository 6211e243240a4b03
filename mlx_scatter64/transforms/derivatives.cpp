// The jvp and vjp rules. They are made of scatters and gathers, so they can be
// differentiated again. linear.h explains the form that they take.
//
// For complex values, MLX's vjp is the conjugate of the transpose. Indices,
// masks and arrays of integers have a derivative of zero.

#include "mlx_scatter64/primitives.h"
#include "mlx_scatter64/transforms/linear.h"
#include "mlx_scatter64/where.h"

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
array is_winner(const Call& call) {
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
Linear linearize_extremum(const Call& call, const array& result) {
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
      return safe_where(tied, share_of(change, among, s), call.number(0), s);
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
Linear linearize(const Call& call, Reduction reduction, const array& result) {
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
            ? safe_where(is_winner(call), change, call.number(0), s)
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
      const Call& call,
      const std::vector<array>& tangents,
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
std::vector<array> cotangents_of(
    const Call& call,
    const std::vector<array>& primals,
    const std::vector<int>& argnums,
    OfOperand of_operand,
    OfUpdates of_updates) {
  std::vector<array> cotangents;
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

std::vector<array> Scatter::jvp(
    const std::vector<array>& primals,
    const std::vector<array>& tangents,
    const std::vector<int>& argnums) {
  Call call(op_, spec_, primals, stream());
  Tangents change(call, tangents, argnums);
  auto total = call.in_every_slot(call.number(0));
  if (spec_.returns_old_values()) {
    return {total, mx::zeros(call.selection.shape, total.dtype(), call.s)};
  }
  if (!change.operand && !change.updates) {
    return {total};
  }
  if (spec_.kind == CallKind::FloatMean) {
    auto inputs = primals;
    inputs[kOperand] = change.operand.value_or(total);
    inputs[kUpdates] = change.updates.value_or(call.number(0));
    return build_call(op_, spec_, std::move(inputs), call.s);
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

std::vector<array> Scatter::vjp(
    const std::vector<array>& primals,
    const std::vector<array>& cotangents,
    const std::vector<int>& argnums,
    const std::vector<array>& outputs) {
  Call call(op_, spec_, primals, stream());
  auto linear = call.is_differentiable()
      ? linearize(call, spec_.reduction, outputs[0])
      : Linear{};
  // Only products and quotients have weights that are not real.
  bool scales = traits_of(spec_.reduction).merge == Reduction::Multiply;
  auto conjugated = [&](const array& z) {
    return scales ? mx::conjugate(z, call.s) : z;
  };
  auto cotangent = conjugated(cotangents[0]);
  if (spec_.kind == CallKind::FloatMean) {
    array own(spec_.options.include_self);
    auto terms =
        mx::add(mx::astype(primals.back(), mx::int64, call.s), own, call.s);
    cotangent =
        share_of(cotangent, mx::maximum(terms, array(1), call.s), call.s);
  }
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

std::vector<array> Gather::jvp(
    const std::vector<array>& primals,
    const std::vector<array>& tangents,
    const std::vector<int>& argnums) {
  Call call(op_, spec_, primals, stream());
  if (spec_.kind == CallKind::Ties) {
    return {mx::zeros(call.selection.shape, mx::bool_, call.s)};
  }
  Tangents change(call, tangents, argnums);
  auto zero = call.number(0);
  auto slots = change.operand.value_or(call.in_every_slot(zero));
  return {call.read(slots, change.updates.value_or(zero))};
}

std::vector<array> Gather::vjp(
    const std::vector<array>& primals,
    const std::vector<array>& cotangents,
    const std::vector<int>& argnums,
    const std::vector<array>&) {
  Call call(op_, spec_, primals, stream());
  auto zeros = call.in_every_slot(call.number(0));
  return cotangents_of(
      call,
      primals,
      argnums,
      [&] { return call.sum_by_slot(cotangents[0]); },
      [&] { return call.read(zeros, cotangents[0]); });
}

} // namespace mlx_scatter64
