#include "mlx_scatter64/transforms/custom_derivatives.h"

#include "mlx/transforms.h"
#include "mlx_scatter64/transforms/batches.h"
#include "mlx_scatter64/transforms/pass_through.h"

namespace mlx_scatter64 {

namespace {

// Its inputs are the value, `count` inputs, and then the constants.
class CustomDerivatives : public PassThrough {
 public:
  CustomDerivatives(mx::Stream s, int count, DerivativeRules rules)
      : PassThrough(s), count_(count), rules_(std::move(rules)) {}

  Arrays jvp(
      const Arrays& primals,
      const Arrays& tangents,
      const std::vector<int>& argnums) override {
    auto arrays = primals;
    // With its derivatives, so that the rule can be differentiated in turn.
    arrays[0] = rebuilt(primals, rules_);
    for (int arg = 1; arg <= count_; ++arg) {
      auto found = std::ranges::find(argnums, arg);
      arrays.push_back(
          found == argnums.end() ? mx::zeros_like(primals[arg], stream())
                                 : tangents[found - argnums.begin()]);
    }
    return rules_.jvp(arrays);
  }

  Arrays vjp(
      const Arrays& primals,
      const Arrays& cotangents,
      const std::vector<int>& argnums,
      const Arrays& outputs) override {
    auto arrays = primals;
    arrays[0] = outputs[0];
    arrays.push_back(cotangents[0]);
    auto all = rules_.vjp(arrays);
    Arrays wanted;
    for (int arg : argnums) {
      // mx.compile removes a stop_gradient, so a constant may be asked for.
      bool is_input = arg > 0 && arg <= count_;
      wanted.push_back(
          is_input ? all[arg - 1] : mx::zeros_like(primals[arg], stream()));
    }
    return wanted;
  }

  // Every array but a constant gets the batch, and the rules are mapped too.
  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    auto batched = std::ranges::max_element(axes);
    if (*batched < 0) {
      return with_axis({rebuilt(inputs, rules_)}, -1);
    }
    int size = inputs[batched - axes.begin()].shape(*batched);
    auto arrays = inputs;
    std::vector<int> new_axes(axes.size(), -1);
    for (int n = 0; n < std::ssize(axes); ++n) {
      if (n <= count_ || axes[n] >= 0) {
        arrays[n] = whole_batch(inputs[n], axes[n], size, stream());
        new_axes[n] = 0;
      }
    }
    auto mapped = [&](auto& rule, int changes, int results) {
      auto in_axes = new_axes;
      in_axes.resize(axes.size() + changes, 0);
      return mx::vmap(rule, in_axes, std::vector(results, 0));
    };
    DerivativeRules rules{
        mapped(rules_.jvp, count_, 1), mapped(rules_.vjp, 1, count_)};
    return with_axis({rebuilt(arrays, std::move(rules))}, 0);
  }

  SCATTER64_DEFINE_NAME("CustomDerivatives")

 private:
  mx::array rebuilt(const Arrays& arrays, DerivativeRules rules) {
    auto constants = arrays.begin() + 1 + count_;
    return with_derivatives(
        arrays[0],
        {arrays.begin() + 1, constants},
        {constants, arrays.end()},
        std::move(rules),
        stream());
  }

  int count_;
  DerivativeRules rules_;
};

} // namespace

mx::array with_derivatives(
    const mx::array& value,
    const Arrays& inputs,
    const Arrays& constants,
    DerivativeRules rules,
    mx::Stream s) {
  std::vector arrays{mx::stop_gradient(value, s)};
  arrays.insert(arrays.end(), inputs.begin(), inputs.end());
  for (auto& constant : constants) {
    arrays.push_back(mx::stop_gradient(constant, s));
  }
  return passed_through(
      std::make_shared<CustomDerivatives>(s, inputs.size(), std::move(rules)),
      arrays);
}

} // namespace mlx_scatter64
