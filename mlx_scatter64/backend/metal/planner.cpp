#include "mlx_scatter64/backend/metal/planner.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "mlx_scatter64/backend/common/element.h"
#include "mlx_scatter64/backend/metal/tiling.h"
#include "mlx_scatter64/backend/metal/tuning.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);

bool fits_32_bits(const Layout& layout) {
  int64_t update = 0;
  int64_t slot = layout.origin + (layout.row_count() - 1) * layout.row_pitch;
  int64_t index = 0;
  for (auto& dim : layout.dims) {
    update += (dim.size - 1) * std::abs(dim.update_stride);
    slot += (dim.size - 1) * std::max<int64_t>(dim.slot_stride, 0);
    int64_t widest = 0;
    for (auto stride : dim.index_strides) {
      widest = std::max(widest, std::abs(stride));
    }
    index += (dim.size - 1) * widest;
  }
  return std::max(
             {update, slot, index, layout.row_pitch, layout.update_count()}) <=
      tuning::kNarrowLimit;
}

Pass make_pass(Action action, Layout layout, Operation operation, int target) {
  Kernel kernel{action, false, !fits_32_bits(layout)};
  auto steps = std::clamp<int64_t>(
      layout.update_count() / (tuning::kThreads * tuning::kGroups),
      1,
      tuning::kSteps);
  return {
      .kernel = kernel,
      .layout = std::move(layout),
      .operation = operation,
      .source = kUpdates,
      .target = target,
      .operand = kNoBuffer,
      .scratch = kNoBuffer,
      .steps = steps,
      .private_cells = 0,
      .private_bytes = 0};
}

/** Steps for each thread if a private copy of `cells` pays, and else 0. */
int64_t private_steps(const Layout& layout, int64_t cells, int words) {
  if (words == 0 || cells * words * kWordBytes > tuning::kPrivateBytes) {
    return 0;
  }
  auto updates = layout.update_count();
  auto wanted = std::max<int64_t>(
      cells * tuning::kPrivateReuse / tuning::kThreads, tuning::kSteps);
  auto affordable = std::max<int64_t>(
      updates / (tuning::kThreads * tuning::kPrivateGroups), 1);
  auto steps = std::min(wanted, affordable);
  auto groups = tile(layout, tuning::kThreads, steps).group_count();
  bool pays = updates >= tuning::kThreads &&
      updates >= groups * cells * tuning::kPrivateMinReuse;
  return pays ? steps : 0;
}

// In the widest pieces that the layout and its alignment allow.
Pass copy_pass(const mx::array& input, int source, int target) {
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
  auto pass = make_pass(Action::Store, std::move(layout), copy, target);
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

class Planner {
 public:
  Planner(const std::vector<mx::array>& inputs, Layout layout)
      : operand_(inputs[kOperand]),
        layout_(std::move(layout)),
        operation_{
            .encoding = encoding_of(operand_.dtype()),
            .element_bytes = operand_.dtype().size()},
        output_(inputs.size()) {}

  Plan scatter(Reduction reduction, bool is_unique, bool donated) && {
    operation_.reduction = reduction;
    auto alone = action_if_alone(is_unique);
    if (!donated) {
      // The word engine loads the padding along with the last slots.
      auto unit = output_unit(operand_.dtype(), reduction);
      if (!alone && operand_.nbytes() % unit != 0) {
        int64_t last_word = operand_.nbytes() / kWordBytes;
        add(Action::ZeroWords, {.origin = last_word}, output_);
      }
      plan_.passes.push_back(copy_pass(operand_, kOperand, output_));
    }
    fold_indices();
    if (alone) {
      add(*alone, layout_, output_);
    } else if (reduction == Reduction::Set) {
      set();
    } else if (operation_.element_bytes <= kWordBytes) {
      reduce_into_output(word_action(reduction, operation_.encoding));
    } else {
      reduce_pairs(reduction);
    }
    return std::move(plan_);
  }

  Plan gather() && {
    fold_indices();
    // An empty operand has no buffer, and every index into it is dropped.
    add(Action::Fetch, layout_, output_).operand =
        operand_.size() == 0 ? kNoBuffer : kOperand;
    return std::move(plan_);
  }

 private:
  // The action for updates that share no slot, if they are known not to.
  std::optional<Action> action_if_alone(bool is_unique) const {
    auto& dims = layout_.dims;
    if (std::none_of(dims.begin(), dims.end(), std::mem_fn(&Dim::is_indexed))) {
      return Action::UpdateDistinct;
    }
    if (is_unique && operation_.element_bytes >= kWordBytes) {
      return Action::UpdatePromised;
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
    auto touched = touched_cells(layout_, slots);
    int products =
        add_cells(Action::ResetProducts, kProductWords, slots, touched);
    reduce(Action::Multiply, layout_, products, slots);
    add(Action::ApplyProducts, touched, output_).scratch = products;
  }

  void set() {
    auto& dims = layout_.dims;
    bool mask_splits_rows = std::any_of(dims.begin(), dims.end(), [](auto& d) {
      return !d.is_indexed() && !d.keeps_indices();
    });
    operation_.ticket_per_slot = mask_splits_rows;
    auto rows = mask_splits_rows ? layout_ : rows_layout(layout_);
    int64_t count = mask_splits_rows ? operand_.size() : rows.row_count();
    auto touched = touched_cells(rows, count);
    int tickets = add_cells(Action::ZeroWords, kSingleWord, count, touched);
    reduce(Action::ClaimTickets, rows, tickets, count);
    add(Action::StoreWinners, layout_, output_).scratch = tickets;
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
    axes.erase(axes.begin() + 1, axes.begin() + count);
    axes[0] = {folded, mx::int64, part.row_count(), 1};
    for (auto& dim : layout_.dims) {
      auto& strides = dim.index_strides;
      strides = mx::Strides(strides.begin() + count - 1, strides.end());
      strides[0] = dim.position_stride;
    }
  }

  // A layout that reaches at least the cells that `layout` does.
  static Layout touched_cells(const Layout& layout, int64_t cells) {
    bool sweep = cells <= layout.update_count() * tuning::kSweepCellsPerUpdate;
    return sweep ? sweep_layout(cells) : layout;
  }

  void reduce_into_output(Action action) {
    reduce(action, layout_, output_, operand_.size());
  }

  void reduce(Action action, const Layout& layout, int target, int64_t cells) {
    auto& pass = add(action, layout, target);
    int words = private_words(action);
    if (auto steps = private_steps(layout, cells, words)) {
      pass.kernel.is_privatized = true;
      pass.steps = steps;
      pass.private_cells = cells;
      pass.private_bytes = cells * words * kWordBytes;
    }
  }

  // Scratch in which the `touched` cells hold the monoid's identity.
  int add_cells(Action reset, int words, int64_t cells, const Layout& touched) {
    int scratch = add_scratch(cells * words * kWordBytes);
    add(reset, touched, scratch);
    return scratch;
  }

  int add_scratch(int64_t bytes) {
    plan_.scratch_bytes.push_back(bytes);
    return output_ + plan_.scratch_bytes.size();
  }

  Pass& add(Action action, const Layout& layout, int target) {
    return plan_.passes.emplace_back(
        make_pass(action, layout, operation_, target));
  }

  const mx::array& operand_;
  Layout layout_;
  Operation operation_;
  int output_;
  Plan plan_;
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
  return Planner(inputs, scatter_layout(inputs, spec, selection))
      .scatter(reduction, spec.promises_distinct_slots(), donated);
}

Plan plan_gather(const std::vector<mx::array>& inputs, const IndexSpec& spec) {
  return Planner(inputs, gather_layout(inputs, spec)).gather();
}

Pass plan_copy(const mx::array& input) {
  return copy_pass(input, 0, 1);
}

std::ostream& operator<<(std::ostream& os, const Plan& plan) {
  for (auto bytes : plan.scratch_bytes) {
    os << "scratch: " << bytes << " bytes\n";
  }
  for (auto& pass : plan.passes) {
    auto tiling = tile(pass.layout, tuning::kThreads, pass.steps);
    os << pass.kernel.name() << ": " << pass.layout.update_count() << " sites, "
       << tiling.group_count() << " threadgroups, " << tiling.walk.steps
       << " steps\n";
  }
  return os;
}

} // namespace mlx_scatter64::metal
