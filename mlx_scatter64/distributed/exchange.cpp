#include "mlx_scatter64/distributed/exchange.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "mlx/primitives.h"
#include "mlx/transforms.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/core/validation.h"
#include "mlx_scatter64/distributed/backend.h"
#include "mlx_scatter64/transforms/batches.h"
#include "mlx_scatter64/transforms/tracing.h"

namespace mlx_scatter64::distributed {

namespace {

bool gathers(Route route) {
  return route == Route::Replicate || route == Route::Gather;
}

// MLX commits a GPU stream's commands at the end of an evaluation, so waiting
// for them in the middle of one would never end. Another evaluation commits
// them.
void commit_gpu_work() {
  for (auto s : compat::all_streams()) {
    if (s.device == mx::Device::gpu) {
      try {
        mx::async_eval({mx::copy(mx::array(false), s)});
      } catch (const std::runtime_error&) {
        // The stream is another thread's, and so no part of this evaluation.
      }
    }
  }
}

mx::array as_unsigned(const mx::array& a) {
  constexpr mx::Dtype kBySize[] = {
      mx::uint8, mx::uint16, mx::uint32, mx::uint64};
  mx::array bits(
      a.shape(), kBySize[std::countr_zero(a.itemsize())], nullptr, {});
  bits.copy_shared_buffer(a);
  return bits;
}

// Returns the exchanged arrays, and then the token. A batched exchange takes
// the `place` of the one that was traced.
Arrays exchange_at(
    std::optional<Place> place,
    Arrays arrays,
    const Arrays& context,
    ExchangeSpec spec,
    bool is_eager);

// Its inputs are `count` arrays, and then the tokens of Sequence::tokens_for().
// Its last output is a token too.
class Exchange : public mx::Primitive {
 public:
  Exchange(ExchangeSpec spec, Place place, int count, bool is_eager)
      : Primitive(collective_stream(spec.stream)),
        spec_(std::move(spec)),
        place_(std::move(place)),
        count_(count),
        is_eager_(is_eager) {}

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    bool is_first_run = !has_run_.exchange(true);
    if (!is_eager_ || !is_first_run) {
      commit_gpu_work();
    }
    Sequence::of(spec_.ranks).settle_in_evaluation();
    auto& chain = *place_.chain;
    auto terms = spec_.terms;
    if (is_eager_ && !is_first_run) {
      // mx.compile replays a derivative of constants that ran while it traced.
      terms.emplace_back("the step", "repeating a call");
    }
    int64_t first = place_.position > 0
        ? *inputs[count_].data<int64_t>()
        : chain.first_number = next_number(spec_.ranks).fetch_add(chain.length);
    terms.emplace_back(
        "the exchanges made so far", std::to_string(first + place_.position));
    if (auto& origin = spec_.origin) {
      auto start = origin->chain == place_.chain
          ? first
          : origin->chain->first_number.load();
      terms.emplace_back(
          "the exchange that is differentiated",
          std::to_string(start + origin->position));
    }
    auto& sizes = terms.emplace_back("the bytes sent", "").second;
    for (auto& in : std::span(inputs).first(count_)) {
      sizes += (sizes.empty() ? "" : " + ") + std::to_string(in.nbytes());
    }
    agree(spec_.op, terms, 0, spec_.ranks, stream());
    // Python has checked too, but before any vmap.
    check_sizes(spec_.op, std::span(inputs).first(count_), spec_.ranks);
    for (int n = 0; n < count_; ++n) {
      move(inputs[n], outputs[n]);
    }
    outputs[count_].copy_shared_buffer(mx::array({first}));
  }

  void eval_gpu(const Arrays&, Arrays&) override {
    throw std::logic_error("[Scatter64] An exchange runs on a CPU stream.");
  }

  Arrays jvp(
      const Arrays& primals,
      const Arrays& tangents,
      const std::vector<int>& argnums) override {
    Arrays all;
    for (auto& primal : std::span(primals).first(count_)) {
      all.push_back(mx::zeros_like(primal, spec_.stream));
    }
    for (size_t n = 0; n < argnums.size() && argnums[n] < count_; ++n) {
      all[argnums[n]] = tangents[n];
    }
    all =
        derivative("jvp", gathers(spec_.route) ? spec_.route : Route::Sum, all);
    all.push_back(mx::array({int64_t{0}}));
    return all;
  }

  Arrays vjp(
      const Arrays& primals,
      const Arrays& cotangents,
      const std::vector<int>& argnums,
      const Arrays&) override {
    Arrays results;
    for (size_t n = 0; n < argnums.size() && argnums[n] < count_; ++n) {
      results.push_back(cotangents[argnums[n]]);
    }
    if (spec_.route == Route::Replicate) {
      for (auto& cotangent : results) {
        cotangent = mx::take(cotangent, spec_.ranks.rank(), 0, spec_.stream);
      }
    } else if (!results.empty()) {
      auto route = gathers(spec_.route) ? Route::Sum : Route::Gather;
      results = derivative("vjp", route, results);
    }
    // A token's cotangent makes MLX differentiate the exchange before this one,
    // even if this rank's loss does not use it.
    for (int arg : std::span(argnums).subspan(results.size())) {
      results.push_back(mx::zeros_like(primals[arg], stream()));
    }
    return results;
  }

  // The batch goes after the axis of ranks, in whichever arrays have that.
  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    auto& sequence = Sequence::of(spec_.ranks);
    if (auto batched = std::ranges::max_element(axes); *batched >= 0) {
      sequence.batch_size = inputs[batched - axes.begin()].shape(*batched);
    }
    int from = gathers(spec_.route) ? 0 : 1, size = sequence.batch_size;
    Arrays arrays(inputs.begin(), inputs.begin() + count_);
    std::string batches;
    for (int n = 0; n < count_; ++n) {
      batches += n > 0 ? ", " : "";
      if (axes[n] >= 0) {
        arrays[n] = mx::moveaxis(inputs[n], axes[n], from, spec_.stream);
      }
      batches += axes[n] < 0 ? "none" : std::to_string(size);
    }
    auto spec = derived("vmap(" + batches + ")", spec_.route);
    bool is_eager = !ancestry_of(inputs).has_placeholder &&
        (!is_tracing() || std::ranges::any_of(inputs, &mx::array::is_tracer));
    auto outputs =
        exchange_at(place_, arrays, {inputs[count_]}, spec, is_eager);
    // MLX expects a batch of every output, even if only a token had one.
    std::vector<int> out_axes(count_ + 1, 0);
    for (int n = 0; n <= count_; ++n) {
      if (n < count_ && axes[n] >= 0) {
        out_axes[n] = 1 - from;
      } else {
        outputs[n] = whole_batch(
            outputs[n], -1, size, n < count_ ? spec_.stream : stream());
      }
    }
    return {outputs, out_axes};
  }

  std::vector<mx::Shape> output_shapes(const Arrays&) override {
    reject_shapeless(spec_.op);
  }

  const char* name() const override {
    return "Exchange";
  }

 private:
  // The exchange that a transform makes of this one. The handshake names the
  // transform, so that ranks in different ones get an error.
  ExchangeSpec derived(const std::string& transform, Route route) const {
    constexpr auto kName = "the transform";
    auto spec = spec_;
    spec.route = route;
    if (spec.terms.empty() || spec.terms.back().first != kName) {
      spec.terms.emplace_back(kName, transform);
    } else {
      spec.terms.back().second.insert(0, transform + " of ");
    }
    return spec;
  }

  Arrays derivative(const std::string& transform, Route route, Arrays arrays) {
    auto spec = derived(transform, route);
    spec.origin = place_;
    auto& sequence = Sequence::of(spec_.ranks);
    bool is_eager = is_eager_ && !sequence.has_placeholder() &&
        !ancestry_of(arrays).has_placeholder;
    arrays = exchange(std::move(arrays), {}, std::move(spec), is_eager);
    if (is_eager) {
      // Nothing would tell us when this derivative's trace has ended.
      sequence.clear();
    }
    for (auto& a : arrays) {
      a = sequence.as_result(a, spec_.stream);
    }
    return arrays;
  }

  void move(const mx::array& in, mx::array& out) {
    if (out.size() == 0) {
      out.set_data(allocate(0));
    } else if (gathers(spec_.route)) {
      out.copy_shared_buffer(gather_now(spec_.op, in, spec_.ranks, stream()));
    } else {
      // Not every backend has sum_scatter, so each rank gets every row.
      auto addends = spec_.route == Route::Deliver ? as_unsigned(in) : in;
      auto all = sum_now(addends, spec_.ranks, stream());
      allocate_output(out);
      auto* row = all.data<char>() + spec_.ranks.rank() * out.nbytes();
      std::memcpy(out.data<void>(), row, out.nbytes());
    }
  }

  ExchangeSpec spec_;
  Place place_;
  int count_;
  bool is_eager_;
  std::atomic<bool> has_run_ = false;
};

Arrays exchange_at(
    std::optional<Place> traced,
    Arrays arrays,
    const Arrays& context,
    ExchangeSpec spec,
    bool is_eager) {
  std::vector<mx::Shape> shapes;
  std::vector<mx::Dtype> dtypes;
  for (auto& a : arrays) {
    a = mx::contiguous(a, false, spec.stream);
    auto& shape = shapes.emplace_back(a.shape());
    if (gathers(spec.route)) {
      shape.insert(shape.begin(), spec.ranks.size());
    } else {
      shape.erase(shape.begin());
    }
    dtypes.push_back(a.dtype());
  }
  shapes.push_back({1});
  dtypes.push_back(mx::int64);

  auto& sequence = Sequence::of(spec.ranks);
  auto place = sequence.next_place(std::move(traced));
  auto tokens = sequence.tokens_for(
      place, arrays, context, collective_stream(spec.stream));
  Ancestry ancestry{.is_differentiated = ancestry_of(arrays).is_differentiated};
  int count = arrays.size();
  arrays.insert(arrays.end(), tokens.begin(), tokens.end());
  ancestry.has_placeholder = !is_eager && ancestry_of(arrays).has_placeholder;
  auto outputs = mx::array::make_arrays(
      shapes,
      dtypes,
      std::make_shared<Exchange>(std::move(spec), place, count, is_eager),
      arrays);
  if (is_eager) {
    // The inputs go first. Then no GPU work is in flight during the wait, and
    // none is lost if the handshake fails.
    mx::eval(arrays);
    mx::eval(outputs);
  }
  sequence.append(place, outputs.back(), ancestry);
  return outputs;
}

} // namespace

// With no tracer, the arrays may be constants of a compiled function, which
// must exchange them each time that it runs.
bool is_concrete(const Arrays& arrays, const Ranks& ranks) {
  return !is_tracing() ||
      (std::ranges::any_of(arrays, &mx::array::is_tracer) &&
       !Sequence::of(ranks).has_placeholder() &&
       !ancestry_of(arrays).has_placeholder);
}

Arrays exchange(
    Arrays arrays,
    const Arrays& context,
    ExchangeSpec spec,
    bool is_eager) {
  auto outputs = exchange_at(
      std::nullopt, std::move(arrays), context, std::move(spec), is_eager);
  outputs.pop_back();
  return outputs;
}

} // namespace mlx_scatter64::distributed
