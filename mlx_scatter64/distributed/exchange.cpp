#include "mlx_scatter64/distributed/exchange.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "mlx/primitives.h"
#include "mlx/transforms.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/compat.h"
#include "mlx_scatter64/validation.h"

namespace mlx_scatter64::distributed {

namespace {

using Arrays = std::vector<mx::array>;

bool gathers(Route route) {
  return route == Route::Replicate || route == Route::Gather;
}

// Whether any of the arrays depends on a placeholder: an input with no value,
// which mx.compile or mx.vmap passes to the function that it traces.
bool has_placeholder(Arrays pending) {
  std::unordered_set<uintptr_t> seen;
  while (!pending.empty()) {
    auto a = std::move(pending.back());
    pending.pop_back();
    if (a.status() == mx::array::unscheduled && seen.insert(a.id()).second) {
      if (!a.has_primitive()) {
        return true;
      }
      pending.insert(pending.end(), a.inputs().begin(), a.inputs().end());
    }
  }
  return false;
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

class Exchange : public mx::Primitive {
 public:
  Exchange(ExchangeSpec spec, bool is_eager)
      : Primitive(collective_stream(spec.stream)),
        spec_(std::move(spec)),
        is_eager_(is_eager) {}

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    if (!is_eager_) {
      commit_gpu_work();
    }
    auto terms = spec_.terms;
    auto& sizes = terms.emplace_back("the bytes sent", "").second;
    for (auto& in : inputs) {
      sizes += (sizes.empty() ? "" : " + ") + std::to_string(in.nbytes());
    }
    agree(spec_.op, terms, 0, spec_.ranks, stream());
    for (size_t n = 0; n < inputs.size(); ++n) {
      move(inputs[n], outputs[n]);
    }
  }

  void eval_gpu(const Arrays&, Arrays&) override {
    throw std::logic_error("[Scatter64] An exchange runs on a CPU stream.");
  }

  Arrays jvp(
      const Arrays& primals,
      const Arrays& tangents,
      const std::vector<int>& argnums) override {
    Arrays all;
    for (auto& primal : primals) {
      all.push_back(mx::zeros_like(primal, spec_.stream));
    }
    for (size_t n = 0; n < argnums.size(); ++n) {
      all[argnums[n]] = tangents[n];
    }
    auto route = gathers(spec_.route) ? spec_.route : Route::Sum;
    return exchange(all, derived("jvp", route), false);
  }

  Arrays vjp(
      const Arrays&,
      const Arrays& cotangents,
      const std::vector<int>& argnums,
      const Arrays&) override {
    Arrays chosen;
    for (int arg : argnums) {
      chosen.push_back(cotangents[arg]);
    }
    if (spec_.route == Route::Replicate) {
      for (auto& cotangent : chosen) {
        cotangent = mx::take(cotangent, spec_.ranks.rank(), 0, spec_.stream);
      }
      return chosen;
    }
    auto route = gathers(spec_.route) ? Route::Sum : Route::Gather;
    return exchange(
        chosen, derived("vjp", route), is_eager_ && !has_placeholder(chosen));
  }

  // The batch goes after the axis of ranks, in whichever arrays have that.
  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    int from = gathers(spec_.route) ? 0 : 1;
    Arrays arrays = inputs;
    std::vector<int> out_axes(axes.size(), -1);
    std::string batches;
    for (size_t n = 0; n < axes.size(); ++n) {
      batches += n > 0 ? ", " : "";
      if (axes[n] >= 0) {
        arrays[n] = mx::moveaxis(inputs[n], axes[n], from, spec_.stream);
        out_axes[n] = 1 - from;
      }
      batches += axes[n] < 0 ? "none" : std::to_string(arrays[n].shape(from));
    }
    auto spec = derived("vmap(" + batches + ")", spec_.route);
    return {exchange(arrays, spec, is_concrete(inputs)), out_axes};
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

  void move(const mx::array& in, mx::array& out) {
    if (out.size() == 0) {
      out.set_data(allocate(0));
    } else if (gathers(spec_.route)) {
      auto all = gather_now(in, spec_.ranks, stream());
      out.copy_shared_buffer(all, out.strides(), all.flags(), out.size());
    } else {
      // Not every backend has sum_scatter, so each rank gets every row.
      auto addends = spec_.route == Route::Deliver ? as_unsigned(in) : in;
      auto all = sum_now(addends, spec_.ranks, stream());
      out.set_data(allocate(out.nbytes()));
      auto* row = all.data<char>() + spec_.ranks.rank() * out.nbytes();
      std::memcpy(out.data<void>(), row, out.nbytes());
    }
  }

  ExchangeSpec spec_;
  bool is_eager_;
};

} // namespace

bool is_concrete(const Arrays& arrays) {
  // This flag reads as true only inside a transform.
  mx::array probe(false);
  probe.set_tracer(true);
  // With no tracer, the arrays may be constants of a compiled function, which
  // must exchange them each time that it runs.
  return !probe.is_tracer() ||
      (std::ranges::any_of(arrays, &mx::array::is_tracer) &&
       !has_placeholder(arrays));
}

Arrays exchange(Arrays arrays, ExchangeSpec spec, bool is_eager) {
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
  auto primitive = std::make_shared<Exchange>(std::move(spec), is_eager);
  auto outputs = mx::array::make_arrays(shapes, dtypes, primitive, arrays);
  if (is_eager) {
    // The inputs go first. Then no GPU work is in flight during the wait, and
    // none is lost if the handshake fails.
    mx::eval(arrays);
    mx::eval(outputs);
  }
  return outputs;
}

} // namespace mlx_scatter64::distributed
