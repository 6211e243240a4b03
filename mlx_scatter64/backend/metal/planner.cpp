#include "mlx_scatter64/backend/metal/planner.h"

#include <algorithm>
#include <cstdlib>

#include "mlx_scatter64/backend/metal/tiling.h"
#include "mlx_scatter64/backend/metal/tuning.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);

bool fits_32_bits(const Layout& layout) {
  int64_t update = 0;
  int64_t slot = (layout.row_count() - 1) * layout.row_pitch;
  int64_t index = 0;
  for (auto& dim : layout.dims) {
    update += (dim.size - 1) * std::abs(dim.update_stride);
    slot += (dim.size - 1) * dim.slot_stride;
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

Pass make_pass(Action action, Layout layout, int target) {
  Kernel kernel{action, false, !fits_32_bits(layout)};
  auto steps = std::clamp<int64_t>(
      layout.update_count() / (tuning::kThreads * tuning::kGroups),
      1,
      tuning::kSteps);
  return {
      .kernel = kernel,
      .layout = std::move(layout),
      .source = kUpdates,
      .target = target,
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

class Planner {
 public:
  Planner(const std::vector<mx::array>& inputs, const ScatterSpec& spec)
      : operand_(inputs[kOperand]),
        layout_(scatter_layout(inputs, spec)),
        output_(inputs.size()) {}

  Plan plan(Reduction reduction, bool donated) && {
    if (!donated) {
      auto layout = copy_layout(operand_.shape(), operand_.strides());
      add(Action::Copy, layout, output_).source = kOperand;
    }
    while (layout_.axes.size() > kMaxIndices) {
      fold_indices();
    }
    add_engine(reduction);
    return std::move(plan_);
  }

 private:
  void add_engine(Reduction reduction) {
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
      case Reduction::Set:
        return set();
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
    auto rows = rows_layout(layout_);
    auto count = rows.row_count();
    auto touched = touched_cells(rows, count);
    int tickets =
        add_cells(Action::ResetTickets, kGreatestWords, count, touched);
    reduce(Action::ClaimTickets, rows, tickets, count);
    add(Action::StoreWinners, layout_, output_).scratch = tickets;
  }

  // Replaces the first kMaxIndices index arrays by one array of their rows.
  void fold_indices() {
    auto part = layout_;
    part.axes.erase(part.axes.begin() + kMaxIndices, part.axes.end());
    for (auto& dim : part.dims) {
      dim.index_strides.resize(kMaxIndices);
    }
    part = rows_layout(std::move(part));
    int folded = add_scratch(part.update_count() * sizeof(int64_t));
    add(Action::FoldIndices, part, folded);

    auto& axes = layout_.axes;
    axes.erase(axes.begin(), axes.begin() + kMaxIndices);
    axes.push_back({folded, mx::int64, part.row_count(), 1});
    for (auto& dim : layout_.dims) {
      auto& strides = dim.index_strides;
      strides = mx::Strides(strides.begin() + kMaxIndices, strides.end());
      strides.push_back(dim.position_stride);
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
    return plan_.passes.emplace_back(make_pass(action, layout, target));
  }

  const mx::array& operand_;
  Layout layout_;
  int output_;
  Plan plan_;
};

} // namespace

Plan plan_scatter(
    const std::vector<mx::array>& inputs,
    const ScatterSpec& spec,
    bool donated) {
  return Planner(inputs, spec).plan(spec.reduction, donated);
}

Pass plan_realignment(const mx::array& input) {
  auto shape = input.shape();
  auto strides = input.strides();
  for (auto& stride : strides) {
    stride *= static_cast<int64_t>(input.itemsize());
  }
  shape.push_back(input.itemsize());
  strides.push_back(1);
  auto pass = make_pass(Action::CopyBytes, copy_layout(shape, strides), 1);
  pass.source = 0;
  return pass;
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
