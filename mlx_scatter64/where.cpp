#include "mlx_scatter64/where.h"

#include "mlx/ops.h"
#include "mlx_scatter64/compat.h"
#include "mlx_scatter64/transforms/batches.h"
#include "mlx_scatter64/transforms/pass_through.h"

namespace mlx_scatter64 {

namespace {

using mx::array;

/**
 * Passes on the value of MLX's own where, and supplies its derivatives. The
 * inputs all have one shape.
 */
class WhereRules : public PassThrough {
 public:
  enum { kValue, kCondition, kX, kY };

  using PassThrough::PassThrough;

  std::vector<array> jvp(
      const std::vector<array>& primals,
      const std::vector<array>& tangents,
      const std::vector<int>& argnums) override {
    auto tangent_of = [&](int arg) {
      auto found = std::ranges::find(argnums, arg);
      return found == argnums.end() ? mx::zeros_like(primals[arg], stream())
                                    : tangents[found - argnums.begin()];
    };
    return {safe_where(
        primals[kCondition], tangent_of(kX), tangent_of(kY), stream())};
  }

  std::vector<array> vjp(
      const std::vector<array>& primals,
      const std::vector<array>& cotangents,
      const std::vector<int>& argnums,
      const std::vector<array>&) override {
    auto& cotangent = cotangents[0];
    array zero(0, cotangent.dtype());
    std::vector<array> results;
    for (int arg : argnums) {
      results.push_back(safe_where(
          primals[kCondition],
          arg == kX ? cotangent : zero,
          arg == kY ? cotangent : zero,
          stream()));
    }
    return results;
  }

  std::pair<std::vector<array>, std::vector<int>> vmap(
      const std::vector<array>& inputs,
      const std::vector<int>& axes) override {
    if (axes[kValue] < 0) {
      return with_axis(
          {safe_where(inputs[kCondition], inputs[kX], inputs[kY], stream())},
          -1);
    }
    auto batched = [&](int arg) {
      return batch_first(inputs[arg], axes[arg], stream());
    };
    return with_axis(
        {safe_where(batched(kCondition), batched(kX), batched(kY), stream())},
        0);
  }

  bool is_equivalent(const mx::Primitive&) const override {
    return true;
  }

  const char* name() const override {
    return "WhereRules";
  }
};

} // namespace

array safe_where(
    const array& condition,
    const array& x,
    const array& y,
    mx::Stream s) {
  if (compat::kWhereHasJvp) {
    return mx::where(condition, x, y, s);
  }
  // MLX takes the jvp of every node that a tangent reaches, even an unused one.
  auto fixed = [&](const array& a) { return mx::stop_gradient(a, s); };
  auto value = mx::where(fixed(condition), fixed(x), fixed(y), s);
  if (!mx::issubdtype(value.dtype(), mx::inexact)) {
    return value;
  }
  auto inputs = mx::broadcast_arrays(
      {fixed(condition),
       mx::astype(x, value.dtype(), s),
       mx::astype(y, value.dtype(), s)},
      s);
  inputs.insert(inputs.begin(), value);
  return passed_through(std::make_shared<WhereRules>(s), inputs);
}

} // namespace mlx_scatter64
