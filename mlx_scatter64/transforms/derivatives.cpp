// The jvp and vjp rules, in scatters and gathers, so that they nest.
//
// For small changes a scatter is linear:
//
//   change of the result = through_operand(change of the operand)
//                        + scatter_add(weights * change of the updates)
//
// through_operand scales each slot by itself, so it is its own transpose. For
// complex values, MLX's vjp is the conjugate of the transpose.
// Indices, masks and arrays of integers have a derivative of zero.

#include <functional>

#include "mlx/ops.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/primitives.h"
#include "mlx_scatter64/selection.h"
#include "mlx_scatter64/transforms/scaled.h"

namespace mlx_scatter64 {

namespace {

using mx::array;

/** A primitive's inputs, and more scatters and gathers with its index. */
struct Call {
  std::string_view op;
  mx::Stream s;
  array operand;
  array updates;
  Index index;
  Selection selection;

  Call(
      std::string_view op,
      const IndexSpec& spec,
      const std::vector<array>& inputs,
      mx::Stream s)
      : op(op),
        s(s),
        operand(inputs[kOperand]),
        updates(inputs[kUpdates]),
        index{spec, {inputs.begin() + kFirstIndex, inputs.end()}},
        selection(inputs, spec) {
    index.spec.is_shape_bound = true;
  }

  bool is_differentiable() const {
    return mx::issubdtype(operand.dtype(), mx::inexact);
  }

  bool has_duplicates() const {
    return !selection.index_shape.empty() &&
        !index.spec.promises_distinct_slots();
  }

  array number(int value) const {
    return array(value, operand.dtype());
  }

  array in_every_slot(const array& value) const {
    return mx::broadcast_to(value, operand.shape(), s);
  }

  array reduce(Reduction reduction, const array& into, const array& u) const {
    return scatter(op, into, index, u, reduction, s);
  }

  array sum_by_slot(const array& values) const {
    auto zeros = in_every_slot(array(0, values.dtype()));
    return reduce(Reduction::Add, zeros, values);
  }

  array count_by_slot(const array& flags) const {
    return sum_by_slot(mx::astype(flags, mx::uint32, s));
  }

  array read(const array& slots, int fill = 0) const {
    return gather(op, slots, index, array(fill, slots.dtype()), s);
  }

  array is_kept() const {
    return read(in_every_slot(array(true)));
  }

  /** The updates, with 1 for any that is dropped. */
  array factors() const {
    return mx::where(is_kept(), updates, number(1), s);
  }

  /** The transpose of broadcasting the updates to the selection. */
  array sum_to_updates(const array& values) const {
    std::vector<int> axes;
    for (int back = 1; back <= std::ssize(values.shape()); ++back) {
      if (back > std::ssize(updates.shape()) ||
          updates.shape(-back) != values.shape(-back)) {
        axes.push_back(values.ndim() - back);
      }
    }
    return mx::reshape(mx::sum(values, axes, true, s), updates.shape(), s);
  }
};

// Whether each update of a `set` is the one that its slot keeps.
array is_winner(const Call& call) {
  auto s = call.s;
  auto shape = call.selection.index_shape;
  double count = element_count(shape);
  shape.resize(call.selection.shape.size() - call.index.spec.index_dim, 1);
  auto tickets = mx::reshape(mx::arange(1, count + 1, mx::uint32, s), shape, s);
  auto none = call.in_every_slot(array(0, mx::uint32));
  return mx::equal(
      call.read(call.reduce(Reduction::Set, none, tickets)), tickets, s);
}

struct Linear {
  std::function<array(const array&)> through_operand;
  /** Multiplies by the weights, which are zero for a dropped update. */
  std::function<array(const array&)> weigh;
};

// The updates as Scaled factors, whose mantissas can be multiplied in any order
// and still stay within about 2^kMaxDrift of 1.
//
// A slot whose mantissas could drift further has their sizes moved into their
// exponents. That rounds, so it is not done to the others.
Scaled steady_factors(const Call& call) {
  constexpr int64_t kMaxDrift = 32;
  auto s = call.s;
  auto factors = Scaled::split(call.factors(), s);
  auto logs = factors.log_of_mantissa();
  auto drift = call.read(call.sum_by_slot(mx::abs(logs, s)));
  auto may_drift = mx::greater(drift, array(kMaxDrift * Scaled::kOctave), s);
  return factors.shifted(mx::where(may_drift, logs, array(int64_t{0}), s));
}

Scaled product_by_slot(const Call& call, const Scaled& factors) {
  auto ones = call.in_every_slot(array(1, factors.mantissa.dtype()));
  return {
      call.reduce(Reduction::Multiply, ones, factors.mantissa),
      call.sum_by_slot(factors.exponent),
      call.s};
}

Scaled read(const Call& call, const Scaled& slots) {
  return {call.read(slots.mantissa, 1), call.read(slots.exponent), call.s};
}

// For each update, the product of the others in its slot. A zero, an infinity
// or a NaN cannot be divided out again, so those are counted instead.
Scaled product_of_others(const Call& call, const Scaled& factors) {
  auto s = call.s;
  auto& all = factors.mantissa;
  auto number = [&](float value) { return array(value, all.dtype()); };
  auto size = mx::abs(mx::stop_gradient(all, s), s);
  auto real = [&](float value) { return array(value, size.dtype()); };
  // A NaN is both, so that it comes back as zero times infinity.
  auto is_zero = mx::logical_not(mx::greater(size, real(0), s), s);
  auto is_infinite = mx::logical_not(mx::less(size, real(2), s), s);
  auto count_others = [&](const array& flags) {
    return mx::subtract(call.read(call.count_by_slot(flags)), flags, s);
  };

  auto is_negative = mx::less(mx::real(all, s), real(0), s);
  auto signs = mx::where(is_negative, number(-1), number(1), s);
  auto is_counted = mx::logical_or(is_zero, is_infinite, s);
  Scaled finite{mx::where(is_counted, signs, all, s), factors.exponent, s};
  auto others = read(call, product_by_slot(call, finite)) / finite;

  // A single other zero stays a factor, for the sake of second derivatives.
  auto zeros = mx::where(mx::equal(size, real(0), s), all, number(0), s);
  auto other_zero = mx::subtract(call.read(call.sum_by_slot(zeros)), zeros, s);
  auto zero_count = count_others(is_zero);
  auto has_zeros = [&](uint32_t n) {
    return mx::equal(zero_count, array(n), s);
  };
  auto zero_part = mx::where(
      has_zeros(0),
      number(1),
      mx::where(has_zeros(1), other_zero, number(0), s),
      s);
  auto has_infinity = mx::greater(count_others(is_infinite), array(0u), s);
  auto infinite_part = mx::where(has_infinity, real(INFINITY), real(1), s);
  others.mantissa = mx::multiply(
      mx::multiply(others.mantissa, zero_part, s), infinite_part, s);
  return others;
}

// For a product or a quotient. The weights can be in range when the result, or
// a part of it, is not. So nothing is rounded to the dtype until the end.
Linear linearize_scaling(const Call& call, Reduction reduction) {
  auto s = call.s;
  bool divides = reduction == Reduction::Divide;
  auto factors = steady_factors(call);
  auto product = product_by_slot(call, factors);
  auto through_operand = [=](const array& change) {
    auto scaled = Scaled::split(change, s);
    return (divides ? scaled / product : scaled * product)
        .value(change.dtype());
  };
  auto weigh = [=, &call](const array& change) {
    auto operand = Scaled::split(call.read(call.operand), s);
    auto weights = divides ? operand / (read(call, product) * factors)
                           : operand * product_of_others(call, factors);
    auto signed_change = divides ? mx::negative(change, s) : change;
    return (Scaled::split(signed_change, s) * weights).value(change.dtype());
  };
  return {through_operand, weigh};
}

// All that tie for a maximum or minimum share it equally.
Linear linearize_extremum(const Call& call, const array& result) {
  auto s = call.s;
  auto ties = [s](const array& candidate, const array& best) {
    // A NaN anywhere makes the result one.
    return mx::logical_or(
        mx::equal(candidate, best, s), mx::isnan(candidate, s), s);
  };
  auto operand_ties = ties(call.operand, result);
  auto update_ties =
      mx::logical_and(call.is_kept(), ties(call.updates, call.read(result)), s);
  auto tied_updates = call.count_by_slot(update_ties);
  if (call.index.spec.omits_operand) {
    operand_ties = mx::equal(tied_updates, array(0u), s);
  }
  // In float32, as a count can be past the range of float16.
  auto count =
      mx::astype(mx::add(tied_updates, operand_ties, s), mx::float32, s);
  auto share = [&call, s](const array& tied, const array& among) {
    return [&call, s, tied, among](const array& change) {
      auto part = mx::astype(mx::divide(change, among, s), change.dtype(), s);
      return mx::where(tied, part, call.number(0), s);
    };
  };
  return {share(operand_ties, count), share(update_ties, call.read(count, 1))};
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
            ? mx::where(is_winner(call), change, call.number(0), s)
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
    default:
      return linearize_extremum(call, result);
  }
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
  if (spec_.is_atomic) {
    return {total, mx::zeros(call.selection.shape, total.dtype(), call.s)};
  }
  if (!change.operand && !change.updates) {
    return {total};
  }
  auto result = call.reduce(*reduction_, call.operand, call.updates);
  auto linear = linearize(call, *reduction_, result);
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
      ? linearize(call, *reduction_, outputs[0])
      : Linear{};
  // Only products and quotients have weights that are not real.
  bool scales =
      reduction_ == Reduction::Multiply || reduction_ == Reduction::Divide;
  auto bar = [&](const array& z) {
    return scales ? mx::conjugate(z, call.s) : z;
  };
  auto cotangent = bar(cotangents[0]);
  return cotangents_of(
      call,
      primals,
      argnums,
      [&] { return bar(linear.through_operand(cotangent)); },
      [&] { return bar(linear.weigh(call.read(cotangent))); });
}

std::vector<array> Gather::jvp(
    const std::vector<array>& primals,
    const std::vector<array>& tangents,
    const std::vector<int>& argnums) {
  Call call(op_, spec_, primals, stream());
  Tangents change(call, tangents, argnums);
  auto zero = call.number(0);
  auto slots = change.operand.value_or(call.in_every_slot(zero));
  return {
      gather(op_, slots, call.index, change.updates.value_or(zero), call.s)};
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
      [&] { return gather(op_, zeros, call.index, cotangents[0], call.s); });
}

} // namespace mlx_scatter64
