#include "mlx_scatter64/backend/metal/planner/planner.h"

#include <algorithm>
#include <optional>

#include "mlx/backend/common/utils.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/metal/planner/ordered.h"
#include "mlx_scatter64/backend/metal/planner/strategy.h"
#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);

Pass copy_words(int64_t count, int target) {
  Operation copy{.word_count = static_cast<uint32_t>(count)};
  auto pieces = sweep_layout(count / kCopyPieceWords);
  return make_pass(Action::CopyWords, std::move(pieces), copy, target);
}

// In the widest pieces that the layout and its alignment allow.
Pass copy_strided(const mx::array& input, int target) {
  auto shape = input.shape();
  auto strides = input.strides();
  for (auto& stride : strides) {
    stride *= static_cast<int64_t>(input.itemsize());
  }
  shape.push_back(input.itemsize());
  strides.push_back(1);
  auto layout = copy_layout(shape, strides);

  auto last = layout.pop_dim();
  int64_t multiples = last.update_stride == 1 ? last.size : 1;
  multiples |= input.offset() | sizeof(uint64_t);
  for (auto& dim : layout.dims) {
    multiples |= dim.update_stride;
  }
  uint32_t bytes = multiples & -multiples;
  for (auto& dim : layout.dims) {
    dim.update_stride /= bytes;
    dim.slot_stride /= bytes;
  }
  last.size /= bytes;
  if (last.size > 1) {
    layout.dims.push_back(last);
  }
  Operation copy{.reduction = Reduction::Set, .element_bytes = bytes};
  return make_pass(Action::Store, std::move(layout), copy, target);
}

Pass copy_pass(const mx::array& input, int source, int target) {
  int64_t words = input.nbytes() / kWordBytes;
  // The flags of an array that is not yet evaluated mean nothing.
  bool is_words =
      input.strides() == mx::make_contiguous_strides(input.shape()) &&
      (input.nbytes() | input.offset()) % kWordBytes == 0 &&
      words >= kCopyPieceWords && words <= tuning::kNarrowLimit;
  auto pass =
      is_words ? copy_words(words, target) : copy_strided(input, target);
  pass.source = source;
  return pass;
}

Action word_action(Reduction reduction, Encoding encoding) {
  switch (reduction) {
    case Reduction::Add:
    case Reduction::Subtract:
      return is_float(encoding) ? Action::AddFloat : Action::AddWord;
    case Reduction::Multiply:
    case Reduction::Divide:
      return is_float(encoding) ? Action::ScaleFloat : Action::MultiplyWord;
    case Reduction::And:
      return Action::AndWord;
    case Reduction::Or:
      return Action::OrWord;
    case Reduction::Xor:
      return Action::XorWord;
    default:
      return Action::RaiseWord;
  }
}

class Planner : PlanBuilder {
 public:
  Planner(
      const std::vector<mx::array>& inputs,
      const IndexSpec& spec,
      Layout layout)
      : PlanBuilder{
            static_cast<int>(inputs.size()) + spec.is_atomic,
            spec.strategy == Strategy::Walk},
        operand_(inputs[kOperand]),
        spec_(spec),
        layout_(std::move(layout)) {
    operation.encoding = encoding_of(spec.value_dtype(operand_));
    operation.element_bytes = operand_.itemsize();
  }

  Plan scatter(Reduction reduction, bool donated) && {
    operation.reduction = reduction;
    auto alone = action_if_alone();
    if (!donated) {
      // The word engine loads the padding along with the last slots.
      auto unit = output_unit(operand_.dtype(), reduction);
      if (!alone && operand_.nbytes() % unit != 0) {
        int64_t last_word = operand_.nbytes() / kWordBytes;
        add(Action::ZeroWords, {.origin = last_word}, output);
      }
      plan.passes.push_back(copy_pass(operand_, kOperand, output));
    }
    fold_indices();
    if (spec_.is_atomic) {
      plan_atomics(*this, layout_, operand_.size(), spec_.compares);
    } else if (alone) {
      add(*alone, layout_, output);
    } else if (reduction == Reduction::Set) {
      set();
    } else if (splits_into_floats()) {
      add_complex();
    } else if (needs_software()) {
      plan_in_order(*this, layout_, operand_.size());
    } else if (operation.element_bytes <= kWordBytes) {
      reduce_into_output(word_action(reduction, operation.encoding));
    } else if (is_float(operation.encoding)) {
      float_extremum();
    } else {
      reduce_pairs(reduction);
    }
    spec_.check_strategy(plan.strategy);
    return std::move(plan);
  }

  Plan gather() && {
    fold_indices();
    // An empty operand has no buffer, and every index into it is dropped.
    add(Action::Fetch, layout_, output).operand =
        operand_.size() == 0 ? kNoBuffer : kOperand;
    return std::move(plan);
  }

 private:
  bool needs_software() const {
    return rounds(operation.reduction, operation.encoding) &&
        (spec_.is_deterministic || operation.element_bytes > kWordBytes);
  }

  bool splits_into_floats() const {
    return operation.encoding == Encoding::Complex64 &&
        is_sum(operation.reduction) && !spec_.is_deterministic;
  }

  // The action for updates that share no slot, if they are known not to.
  std::optional<Action> action_if_alone() const {
    auto& dims = layout_.dims;
    if (std::none_of(dims.begin(), dims.end(), std::mem_fn(&Dim::is_indexed))) {
      return needs_software() ? Action::ComputeDistinct
                              : Action::UpdateDistinct;
    }
    if (spec_.promises_distinct_slots() &&
        operation.element_bytes >= kWordBytes) {
      return needs_software() ? Action::ComputePromised
                              : Action::UpdatePromised;
    }
    return std::nullopt;
  }

  void reduce_pairs(Reduction reduction) {
    switch (reduction) {
      case Reduction::Add:
        return reduce_into_output(Action::Add);
      case Reduction::Subtract:
        return reduce_into_output(Action::Subtract);
      case Reduction::And:
        return reduce_into_output(Action::And);
      case Reduction::Or:
        return reduce_into_output(Action::Or);
      case Reduction::Xor:
        return reduce_into_output(Action::Xor);
      case Reduction::Maximum:
        return extremum(
            Action::MaxHighSigned, Action::MaxHighUnsigned, Action::MaxLow);
      case Reduction::Minimum:
        return extremum(
            Action::MinHighSigned, Action::MinHighUnsigned, Action::MinLow);
      case Reduction::Multiply:
        return multiply();
      default:
        throw std::logic_error("[Scatter64] Not a reduction of pairs.");
    }
  }

  void extremum(Action high_signed, Action high_unsigned, Action low) {
    bool is_signed = operand_.dtype() == mx::int64;
    reduce_into_output(is_signed ? high_signed : high_unsigned);
    reduce_into_output(low);
  }

  void multiply() {
    int64_t slots = operand_.size();
    auto table = scratch_table(layout_, slots, kProductWords);
    int products = add_table(Action::ResetProducts, table);
    reduce(Action::Multiply, layout_, products, slots);
    sweep(Action::ApplyProducts, table, output).scratch = products;
  }

  void add_complex() {
    operation.encoding = Encoding::Float32;
    operation.element_bytes = kWordBytes;
    reduce(
        Action::AddFloat, halves_layout(layout_), output, 2 * operand_.size());
  }

  void float_extremum() {
    auto layout = numbered_layout(layout_);
    int64_t slots = operand_.size();
    operation.ticket_per_slot = true;
    int tickets =
        add_table(Action::ZeroWords, scratch_table(layout, slots, kSingleWord));
    auto& pass = reduce(Action::ChallengeTickets, layout, tickets, slots);
    pass.operand = output;
    number_updates(pass, layout);
    add(Action::StoreWinners, layout, output).scratch = tickets;
  }

  void set() {
    bool splits_rows = layout_.splits_rows();
    operation.ticket_per_slot = splits_rows;
    auto rows = splits_rows ? layout_ : rows_layout(layout_);
    int64_t count = splits_rows ? operand_.size() : rows.row_count();
    int tickets =
        add_table(Action::ZeroWords, scratch_table(rows, count, kSingleWord));
    reduce(Action::ClaimTickets, rows, tickets, count);
    add(Action::StoreWinners, layout_, output).scratch = tickets;
  }

  void fold_indices() {
    auto& axes = layout_.axes;
    while (axes.size() > kMaxIndices) {
      auto arrays = std::count_if(
          axes.begin(), axes.end(), [](auto& axis) { return !axis.is_mask(); });
      fold_first(std::min<int>(arrays, kMaxIndices));
    }
  }

  // Replaces the first `count` index arrays by one array of their rows.
  void fold_first(int count) {
    auto part = layout_;
    part.axes.erase(part.axes.begin() + count, part.axes.end());
    for (auto& dim : part.dims) {
      dim.index_strides.resize(count);
    }
    part = rows_layout(std::move(part));
    int folded = add_scratch(part.update_count() * sizeof(int64_t));
    add(Action::FoldIndices, part, folded);

    auto& axes = layout_.axes;
    release(axes[0].input);
    axes.erase(axes.begin() + 1, axes.begin() + count);
    axes[0] = {folded, mx::int64, part.row_count(), 1};
    for (auto& dim : layout_.dims) {
      auto& strides = dim.index_strides;
      strides = mx::Strides(strides.begin() + count - 1, strides.end());
      strides[0] = dim.position_stride;
    }
  }

  void reduce_into_output(Action action) {
    reduce(action, layout_, output, operand_.size());
  }

  Pass& reduce(Action action, const Layout& layout, int target, int64_t cells) {
    auto& pass = add(action, layout, target);
    plan.strategy = apply_strategy(pass, cells, spec_);
    spec_.check_strategy(plan.strategy);
    return pass;
  }

  // Scratch in which every cell holds the monoid's identity.
  int add_table(Action reset, const Table& table) {
    operation.table_bits = table.bits;
    int scratch = add_scratch(table.bytes());
    sweep(reset, table, scratch);
    return scratch;
  }

  // Its offsets are no narrower than those of the passes that use the table.
  Pass& sweep(Action action, const Table& table, int target) {
    auto& pass = add(action, sweep_layout(table.entries), target);
    pass.kernel.is_wide |= !fits_32_bits(layout_);
    return pass;
  }

  const mx::array& operand_;
  const IndexSpec& spec_;
  Layout layout_;
};

} // namespace

size_t output_unit(mx::Dtype dtype, Reduction reduction) {
  return std::max<size_t>(
      dtype.size(), reduction == Reduction::Set ? 1 : kWordBytes);
}

Plan plan_scatter(
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    const Selection& selection,
    Reduction reduction,
    bool donated) {
  return Planner(inputs, spec, scatter_layout(inputs, spec, selection))
      .scatter(reduction, donated);
}

Plan plan_gather(const std::vector<mx::array>& inputs, const IndexSpec& spec) {
  return Planner(inputs, spec, gather_layout(inputs, spec)).gather();
}

Pass plan_copy(const mx::array& input) {
  return copy_pass(input, 0, 1);
}

Pass plan_widening(const mx::array& input) {
  auto layout = copy_layout(input.shape(), input.strides());
  Operation from{
      .encoding = encoding_of(input.dtype()),
      .element_bytes = input.dtype().size()};
  auto pass = make_pass(Action::Widen, std::move(layout), from, 1);
  pass.source = 0;
  return pass;
}

} // namespace mlx_scatter64::metal
