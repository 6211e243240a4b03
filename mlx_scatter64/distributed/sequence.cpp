#include "mlx_scatter64/distributed/sequence.h"

#include <map>
#include <mutex>
#include <unordered_set>

#include "mlx/transforms.h"
#include "mlx_scatter64/transforms/batches.h"
#include "mlx_scatter64/transforms/pass_through.h"
#include "mlx_scatter64/transforms/tracing.h"

namespace mlx_scatter64::distributed {

namespace {

// These maps are never destroyed, as Python may have exited by then.
template <typename Value>
using ByGroup = std::map<std::weak_ptr<void>, Value, std::owner_less<>>;

bool is_evaluated(const mx::array& a) {
  return a.status() != mx::array::unscheduled;
}

// Its first input, once the others have been computed.
class After : public PassThrough {
 public:
  After(mx::Stream s, Ranks ranks, bool is_result)
      : PassThrough(s), ranks_(std::move(ranks)), is_result_(is_result) {}

  // MLX expects a batch of any node that had a batched input.
  std::pair<Arrays, std::vector<int>> vmap(
      const Arrays& inputs,
      const std::vector<int>& axes) override {
    auto& sequence = Sequence::of(ranks_);
    int size = batch_size_of(inputs, axes).value_or(sequence.batch_size);
    auto arrays = inputs;
    arrays[0] = whole_batch(inputs[0], axes[0], size, stream());
    auto again = std::make_shared<After>(stream(), ranks_, false);
    return with_axis(
        {is_result_ ? sequence.as_result(arrays[0], stream())
                    : passed_through(again, arrays)},
        0);
  }

  const char* name() const override {
    return "After";
  }

 private:
  Ranks ranks_;
  bool is_result_;
};

// Visits `arrays`, and the inputs of each array for which `visit` is true.
void walk(Arrays pending, auto visit) {
  std::unordered_set<uintptr_t> seen;
  while (!pending.empty()) {
    auto a = std::move(pending.back());
    pending.pop_back();
    if (seen.insert(a.id()).second && visit(a)) {
      pending.insert(pending.end(), a.inputs().begin(), a.inputs().end());
    }
  }
}

} // namespace

Ancestry ancestry_of(const Arrays& arrays) {
  Ancestry found;
  walk(arrays, [&](const mx::array& a) {
    found.has_placeholder |= !is_evaluated(a) && !a.has_primitive();
    return !is_evaluated(a) && !found.has_placeholder;
  });
  auto floats = arrays;
  std::erase_if(
      floats, [](auto& a) { return !mx::issubdtype(a.dtype(), mx::inexact); });
  // Those transforms trace a copy of each input. In recent releases, the copy
  // of an array that has its values is no op, but a new array with the same
  // buffer.
  walk(floats, [&](const mx::array& a) {
    std::string_view name = a.has_primitive() ? a.primitive().name() : "";
    bool is_copy = name == "Copy" || (name.empty() && is_evaluated(a));
    found.is_differentiated |= a.is_tracer() && is_copy;
    return a.is_tracer() && name != "StopGradient" && !found.is_differentiated;
  });
  return found;
}

std::atomic<int64_t>& next_number(const Ranks& ranks) {
  static std::mutex mutex;
  static auto& numbers = *new ByGroup<std::atomic<int64_t>>;
  std::lock_guard lock(mutex);
  return numbers[ranks.raw_group()];
}

Sequence& Sequence::of(const Ranks& ranks) {
  thread_local auto& all = *new ByGroup<Sequence>;
  return all.try_emplace(ranks.raw_group(), Sequence(ranks)).first->second;
}

bool Sequence::is_pending() const {
  return !links_.empty() && !is_evaluated(links_.back().token);
}

bool Sequence::has_placeholder() const {
  return is_pending() && links_.back().ancestry.has_placeholder;
}

// When mx.compile ends a trace, it copies the nodes that the outputs need. The
// copies share their primitives with the originals.
bool Sequence::was_compiled() const {
  return std::ranges::any_of(links_, [](auto& link) {
    auto outputs = std::ssize(link.token.siblings()) + 1;
    return link.token.primitive_ptr().use_count() > outputs;
  });
}

void Sequence::settle(bool has_arguments) {
  auto is_used = [](auto& gate) { return !gate.result.expired(); };
  if (!is_pending() || chain_->first_number >= 0 || was_compiled()) {
    end_chain();
  } else if (!has_placeholder() && !is_tracing()) {
    // A transform left these lazy, and other ranks may be waiting for them.
    auto token = links_.back().token;
    clear();
    mx::eval(token);
  } else if (
      has_placeholder() &&
      !(is_tracing() &&
        (has_arguments || std::ranges::any_of(gates_, is_used)))) {
    // The trace raised, or used none of its results. They will never run.
    next_number_ += chain_->length;
    clear();
  }
}

void Sequence::settle_in_evaluation() {
  if (!is_tracing() && is_pending() && (has_placeholder() || was_compiled())) {
    settle(false);
  }
}

// While a derivative is being traced, its gates and its latest eager exchange
// are still needed.
void Sequence::end_chain() {
  auto is_needed = [](auto& link) {
    return link.ancestry.is_differentiated && is_evaluated(link.token) &&
        link.token.has_primitive() && link.token.is_tracer();
  };
  auto last = std::find_if(links_.rbegin(), links_.rend(), is_needed);
  if (last == links_.rend()) {
    links_.clear();
    std::erase_if(gates_, [](auto& gate) {
      return !gate.is_differentiated || !gate.node.is_tracer();
    });
  } else {
    links_ = {*last};
  }
  chain_ = nullptr;
}

void Sequence::clear() {
  chain_ = nullptr;
  links_.clear();
  gates_.clear();
}

Place Sequence::next_place(std::optional<Place> place) {
  if (place && place->chain == chain_) {
    std::erase_if(links_, [&](auto& link) {
      return link.place.chain == chain_ &&
          link.place.position >= place->position;
    });
    return *place;
  }
  if (!is_pending() || chain_->first_number >= 0) {
    end_chain();
    chain_ = std::make_shared<Chain>();
  }
  return {chain_, chain_->length++};
}

// The order passes no gradient, or MLX would differentiate everything that
// follows. A second token does, so that derivatives are taken in order too.
Arrays Sequence::latest_tokens(bool is_ordered, bool is_differentiated) const {
  Arrays tokens{mx::array({int64_t{0}})};
  if (is_ordered) {
    auto& token = links_.back().token;
    tokens[0] = is_evaluated(token) && !token.has_primitive()
        ? token
        : mx::stop_gradient(token, token.primitive().stream());
  }
  auto last = std::find_if(links_.rbegin(), links_.rend(), [](auto& link) {
    return link.ancestry.is_differentiated && link.token.has_primitive();
  });
  if (is_differentiated && last != links_.rend()) {
    tokens.push_back(last->token);
  }
  return tokens;
}

// A result that an exchange is computed from cannot wait for that exchange.
void Sequence::close_gates_before(const Arrays& arrays) {
  walk(arrays, [&](const mx::array& a) {
    auto found = std::ranges::find(
        gates_, a.id(), [](auto& gate) { return gate.node.id(); });
    if (found != gates_.end()) {
      if (a.has_primitive()) {
        found->node.inputs() = found->first_inputs;
      }
      gates_.erase(found);
      return false;
    }
    return !gates_.empty();
  });
}

Arrays Sequence::tokens_for(
    const Place& place,
    const Arrays& arrays,
    const Arrays& context,
    mx::Stream s) {
  close_gates_before(arrays);
  close_gates_before(context);
  auto tokens =
      latest_tokens(place.position > 0, ancestry_of(arrays).is_differentiated);
  Arrays waits{tokens[0]};
  for (auto& a : context) {
    waits.push_back(mx::stop_gradient(a, s));
  }
  tokens[0] = passed_through(std::make_shared<After>(s, ranks(), false), waits);
  return tokens;
}

void Sequence::append(
    const Place& place,
    const mx::array& token,
    Ancestry ancestry) {
  links_.push_back({place, token, ancestry});
  // MLX would never schedule a new input of a node that it has evaluated.
  std::erase_if(gates_, [&](auto& gate) {
    return gate.result.expired() || !gate.node.has_primitive() ||
        (is_evaluated(gate.node) && is_pending());
  });
  for (auto& gate : gates_) {
    gate.node.inputs() = latest_tokens(is_pending(), gate.is_differentiated);
  }
}

mx::array Sequence::as_result(const mx::array& value, mx::Stream s) {
  if (!is_tracing() || links_.empty()) {
    return value;
  }
  bool is_differentiated = ancestry_of({value}).is_differentiated;
  auto tokens = latest_tokens(is_pending(), is_differentiated);
  if (!is_pending() && !is_differentiated) {
    return value;
  }
  // MLX allows no float64 on a GPU stream.
  s = value.dtype() == mx::float64 ? collective_stream(s) : s;
  auto gate = passed_through(
      std::make_shared<After>(collective_stream(s), ranks(), false), tokens);
  if (is_differentiated) {
    // It may have no traced input yet. MLX clears this when the trace ends.
    gate.set_tracer(true);
  }
  auto result = std::make_shared<After>(s, ranks(), true);
  gates_.push_back({gate, result, tokens, is_differentiated});
  return passed_through(result, {value, gate});
}

mx::array Sequence::as_argument(const mx::array& a) const {
  bool is_open = a.inputs().size() == 2 &&
      std::ranges::count(gates_, a.inputs()[1].id(), [](auto& gate) {
                   return gate.node.id();
                 });
  return is_open ? a.inputs()[0] : a;
}

} // namespace mlx_scatter64::distributed
