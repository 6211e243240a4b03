// The vmap and derivative rules of the ops on grouped entries.
//
// Take the sum over all entries of weight * dot(target row, source row). It is
// linear in each of those three, and reduced(), transposed().reduced() and
// dots() are its three gradients. So each has the other two as its own
// derivatives.

#include "mlx_scatter64/ops/segments.h"
#include "mlx/ops.h"
#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/core/errors.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/transforms/batches.h"
#include "mlx_scatter64/transforms/linear.h"

namespace mlx_scatter64 {

namespace {

using mx::array;

// The transpose of sharing `primal` across the batch, and of casting it.
array cotangent_for(
    const array& primal,
    array values,
    const SegmentCall& call) {
  auto s = call.s;
  if (int batch = values.shape(0); batch != primal.shape(0)) {
    SegmentCall sum{{call.spec.op, SegmentReduction::Sum, batch, 1, batch}, s};
    sum.arrays[kTargetOffsets] = array({0, batch}, {1, 2});
    sum.arrays[kSourceRows] =
        mx::reshape(values, {1, batch, values.shape(1), -1}, s);
    values = sum.reduced();
  }
  return mx::astype(mx::reshape(values, primal.shape(), s), primal.dtype(), s);
}

// Whether entry e has source row e, so that no index is read.
bool has_own_rows(const SegmentCall& call) {
  return !call.has(kSourceIds) && !call.has(kSourceOffsets);
}

// One of the three gradients. `call` has the other two factors.
array gradient(const SegmentCall& call, SegmentInput input) {
  if (input == kWeights) {
    return call.dots();
  }
  if (input == kTargetRows) {
    return call.reduced();
  }
  if (has_own_rows(call) && !call.has(kWeights) && !call.has(kTargetGate)) {
    // Each source just reads its target's row.
    if (auto ids = call.with_ids().arrays[kTargetIds];
        ids && ids->shape(0) == 1) {
      auto& rows = call[kTargetRows];
      auto index = mx::stop_gradient(mx::squeeze(*ids, 0, call.s), call.s);
      auto as_unsigned = index.itemsize() == 8 ? mx::uint64 : mx::uint32;
      return gather(
          rows,
          Index(mx::view(index, as_unsigned, call.s), 1),
          array(0, rows.dtype()),
          {.has_fixed_shapes = true, .name = call.spec.op},
          call.s);
    }
  }
  return call.transposed().reduced();
}

// Whether that array has a derivative, as one of the three factors above.
bool is_factor(const SegmentCall& call, SegmentInput input) {
  return (input == kTargetRows || input == kSourceRows || input == kWeights) &&
      mx::issubdtype(call[input].dtype(), mx::floating) &&
      call.spec.winner == Winner::Value;
}

// For small changes, any reduction is a sum, divided by some counts.
struct LinearReduction {
  SegmentCall sum;
  std::optional<array> counts;
  /** Of the sum's arrays. */
  mx::Dtype dtype;

  LinearReduction(const SegmentCall& call, const std::optional<array>& result)
      : sum(call), dtype(call[kSourceRows].dtype()) {
    auto s = call.s;
    auto reduction = call.spec.reduction;
    if (reduction == SegmentReduction::Sum) {
      return;
    }
    // In half precision, a share could underflow before it is added to others.
    auto wide = mx::promote_types(dtype, mx::float32);
    bool is_mean = reduction == SegmentReduction::Mean;
    if (!is_mean || call.has(kWeights) || !has_own_rows(call)) {
      dtype = wide;
    }
    for (auto input : {kSourceRows, kWeights}) {
      if (sum.has(input)) {
        sum.arrays[input] = mx::astype(sum[input], dtype, s);
      }
    }
    mx::Shape row{1, 1, 1, 1};
    if (!is_mean) {
      auto best = result && result->dtype() == dtype ? *result : sum.reduced();
      sum.arrays[kTargetGate] = mx::stop_gradient(best, s);
      sum.arrays[kSourceGate] = mx::stop_gradient(sum[kSourceRows], s);
      if (sum.has(kWeights)) {
        sum.arrays[kGateWeights] = mx::stop_gradient(sum[kWeights], s);
      }
      row = {1, 1, best.shape(2), best.shape(3)};
    }
    sum.spec.reduction = SegmentReduction::Sum;
    array one(1, wide);
    auto ones = mx::broadcast_to(one, row, s);
    counts = mx::maximum(
        sum.with(kSourceRows, ones).with(kWeights, {}).reduced(), one, s);
  }

  array shared(const array& change) const {
    return counts ? mx::divide(change, *counts, sum.s) : change;
  }
};

// Gives each entry the sum over its segment, or 0 if it is dropped.
array segment_totals(const SegmentCall& softmax, const array& values) {
  auto sum = softmax.with(kSourceRows, values).with(kWeights, {});
  return gradient(sum.with(kTargetRows, sum.reduced()), kSourceRows);
}

// A softmax's derivative is share * (change - average change). This is the
// derivative of that by the shares, which are the softmax's results.
struct ChangeByShares {
  const SegmentCall& call;
  mx::Stream s = call.s;
  array zero{0.f};
  array shares = call[kSourceRows];
  array is_unused = mx::equal(shares, zero, s);
  array changes = used(call[kWeights]);
  array distances = mx::subtract(changes, total(shares, changes), s);

  array used(const array& a) const {
    return compat::where(is_unused, zero, a, s);
  }

  array total(const array& a, const array& b) const {
    return segment_totals(call, mx::multiply(a, b, s));
  }

  // The jvp has (shares, changes), and the vjp has them the other way round.
  array apply(array vector, const array& outer, const array& inner) const {
    vector = used(vector);
    return mx::subtract(
        mx::multiply(vector, distances, s),
        mx::multiply(outer, total(vector, inner), s),
        s);
  }
};

// The Jacobian of a softmax is symmetric, so one op is both its jvp and its
// vjp. If `call` is already such a derivative, it has the shares as its rows,
// and only its derivative by those differs between the two.
array softmax_derivative(
    const SegmentCall& call,
    const array& result,
    SegmentInput input,
    const array& vector,
    bool is_jvp) {
  auto values = mx::astype(vector, mx::float32, call.s);
  if (!call.has(kWeights)) {
    return call.with(kSourceRows, result).with(kWeights, values).softmax();
  }
  if (input == kWeights) {
    return call.with(kWeights, values).softmax();
  }
  ChangeByShares rule{call};
  return is_jvp ? rule.apply(values, rule.shares, rule.changes)
                : rule.apply(values, rule.changes, rule.shares);
}

// The sum of `term(role, tangent)` over the arguments that are factors.
array sum_of_terms(
    const SegmentCall& call,
    const std::vector<SegmentInput>& roles,
    const Arrays& tangents,
    const std::vector<int>& argnums,
    const array& result,
    auto term) {
  std::optional<array> total;
  for (size_t i = 0; i < argnums.size(); ++i) {
    if (auto input = roles[argnums[i]]; is_factor(call, input)) {
      auto own = term(input, tangents[i]);
      total = total ? mx::add(*total, own, call.s) : own;
    }
  }
  return total ? *total : mx::zeros_like(result, call.s);
}

// `call` with a tangent in the place of one of its arrays.
SegmentCall with_tangent(
    const SegmentCall& call,
    SegmentInput input,
    const array& tangent) {
  return call.with(input, mx::astype(tangent, call[input].dtype(), call.s));
}

// For each argument, `cotangent(role)` if it is a factor, or else zeros.
Arrays cotangents_of(
    const SegmentCall& call,
    const std::vector<SegmentInput>& roles,
    const std::vector<int>& argnums,
    auto cotangent) {
  Arrays all;
  for (int arg : argnums) {
    auto& primal = call[roles[arg]];
    all.push_back(
        is_factor(call, roles[arg])
            ? cotangent_for(primal, cotangent(roles[arg]), call)
            : mx::zeros_like(primal, call.s));
  }
  return all;
}

} // namespace

std::pair<Arrays, std::vector<int>> Segmented::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto s = stream();
  auto size = batch_size_of(inputs, axes);
  if (!size) {
    return with_axis(rebuilt(call_of(inputs)), -1);
  }
  // The two batches become one.
  int outer = *size, inner = 1;
  Arrays arrays;
  for (size_t n = 0; n < inputs.size(); ++n) {
    arrays.push_back(batch_first(inputs[n], axes[n], s));
    inner = std::max(inner, arrays[n].shape(1));
  }
  if (double(outer) * inner > INT32_MAX) {
    fail(op(), "Cannot take a batch of ", outer, " by ", inner, ". Split it.");
  }
  for (size_t n = 0; n < inputs.size(); ++n) {
    auto shape = arrays[n].shape();
    if (axes[n] >= 0 || shape[1] > 1) {
      shape[0] = outer;
      shape[1] = inner;
    }
    arrays[n] = mx::flatten(mx::broadcast_to(arrays[n], shape, s), 0, 1, s);
  }
  auto outputs = rebuilt(call_of(arrays));
  for (auto& out : outputs) {
    auto shape = out.shape();
    shape[0] = inner;
    shape.insert(shape.begin(), outer);
    out = mx::reshape(out, shape, s);
  }
  return with_axis(within_memory(op(), outputs, inputs), 0);
}

Arrays
Segmented::jvp(const Arrays& primals, const Arrays&, const std::vector<int>&) {
  auto zeros = rebuilt(call_of(primals));
  for (auto& out : zeros) {
    out = mx::zeros_like(out, stream());
  }
  return zeros;
}

Arrays Segmented::vjp(
    const Arrays& primals,
    const Arrays&,
    const std::vector<int>& argnums,
    const Arrays&) {
  return derivatives::zero_cotangents(primals, argnums, stream());
}

Arrays ReduceEntries::jvp(
    const Arrays& primals,
    const Arrays& tangents,
    const std::vector<int>& argnums) {
  auto call = call_of(primals);
  if (!is_factor(call, kSourceRows)) {
    return Segmented::jvp(primals, tangents, argnums);
  }
  auto result = call.reduced();
  // A mean is linear as it is, and its own sum cannot overflow.
  auto as_sum = call;
  std::optional<LinearReduction> linear;
  if (call.spec.reduction != SegmentReduction::Mean) {
    as_sum = linear.emplace(call, result).sum;
  }
  auto term = [&](auto input, auto& tangent) {
    return with_tangent(as_sum, input, tangent).reduced();
  };
  auto total = sum_of_terms(call, roles_, tangents, argnums, result, term);
  return {mx::astype(
      linear ? linear->shared(total) : total, result.dtype(), call.s)};
}

Arrays ReduceEntries::vjp(
    const Arrays& primals,
    const Arrays& cotangents,
    const std::vector<int>& argnums,
    const Arrays& outputs) {
  auto call = call_of(primals);
  if (!is_factor(call, kSourceRows)) {
    return Segmented::vjp(primals, cotangents, argnums, outputs);
  }
  LinearReduction linear(call.with_ids(), outputs[0]);
  auto sum = linear.sum.with(
      kTargetRows,
      mx::astype(linear.shared(cotangents[0]), linear.dtype, call.s));
  return cotangents_of(
      call, roles_, argnums, [&](auto input) { return gradient(sum, input); });
}

Arrays DotEntries::jvp(
    const Arrays& primals,
    const Arrays& tangents,
    const std::vector<int>& argnums) {
  auto call = call_of(primals);
  auto term = [&](auto input, auto& tangent) {
    return with_tangent(call, input, tangent).dots();
  };
  return {sum_of_terms(call, roles_, tangents, argnums, call.dots(), term)};
}

Arrays DotEntries::vjp(
    const Arrays& primals,
    const Arrays& cotangents,
    const std::vector<int>& argnums,
    const Arrays& outputs) {
  auto call = call_of(primals);
  auto sum = call.with(
      kWeights, mx::astype(cotangents[0], outputs[0].dtype(), call.s));
  return cotangents_of(
      call, roles_, argnums, [&](auto input) { return gradient(sum, input); });
}

Arrays SoftmaxEntries::jvp(
    const Arrays& primals,
    const Arrays& tangents,
    const std::vector<int>& argnums) {
  auto call = call_of(primals);
  auto result = call.softmax();
  auto term = [&](auto input, auto& tangent) {
    return softmax_derivative(call, result, input, tangent, /*is_jvp=*/true);
  };
  return {sum_of_terms(call, roles_, tangents, argnums, result, term)};
}

Arrays SoftmaxEntries::vjp(
    const Arrays& primals,
    const Arrays& cotangents,
    const std::vector<int>& argnums,
    const Arrays& outputs) {
  auto call = call_of(primals);
  return cotangents_of(call, roles_, argnums, [&](auto input) {
    return softmax_derivative(
        call, outputs[0], input, cotangents[0], /*is_jvp=*/false);
  });
}

} // namespace mlx_scatter64
