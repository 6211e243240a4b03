// Evaluates Exponentials. Its second output holds the terms, which a scatter
// adds up, and which are then changed in place.

#include <atomic>
#include <bit>
#include <cmath>

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"
#include "mlx_scatter64/backend/cpu/segments/exp.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

struct Shift {
  static constexpr float kIfDropped = -INFINITY;

  float operator()(float update, float shift) const {
    // In arithmetic, which vectorises where a conditional would not.
    uint32_t is_left_out = -uint32_t{shift == -INFINITY};
    auto difference = std::bit_cast<uint32_t>(update - shift);
    auto other = std::bit_cast<uint32_t>(shift);
    return std::bit_cast<float>(
        difference ^ ((difference ^ other) & is_left_out));
  }
};

struct Divide : std::divides<> {
  static constexpr float kIfDropped = 0;
};

// Every array is row-contiguous, and so is each row of the loop nest.
struct SoftmaxTask {
  LoopNest nest;
  Split by_update;
  const std::byte* updates;
  /** Null if the shifts are left to this task. */
  const std::byte* shifts;
  std::span<float> sums;
  std::span<float> terms;
  /** These reduce the updates, and the terms, into `sums`. */
  Task find_maxima;
  Task add_terms;

  void operator()() const {
    // Updates near zero need no shift, which saves two passes through the ids.
    if (shifts || !exponentiate(updates, -kModerate)) {
      if (!shifts) {
        fill_in_parallel(sums.data(), sums.size(), -INFINITY);
        find_maxima();
      }
      combine_with_slots<Shift>(shifts ? shifts : std::as_bytes(sums).data());
      exponentiate(std::as_bytes(terms).data(), -INFINITY);
    }
    fill_in_parallel(sums.data(), sums.size(), 0.f);
    add_terms();
    parallel_each(
        sums.size(),
        sizeof(float) * tuning::kStepsPerByte,
        [sums = sums](int64_t i) { sums[i] += sums[i] == 0 ? 1.f : 0.f; });
    if (!shifts) {
      return combine_with_slots<Divide>(std::as_bytes(sums).data());
    }
    parallel_each(
        terms.size(),
        sizeof(float) * tuning::kStepsPerByte,
        [terms = terms](int64_t i) { terms[i] -= terms[i] == 1 ? 1.f : 0.f; });
  }

  // Returns false if exp_each() gives up.
  bool exponentiate(const std::byte* values, float least) const {
    std::atomic<bool> is_done = true;
    parallel_ranges(terms.size(), 1, [&](int64_t begin, int64_t end) {
      auto* first = values + begin * sizeof(float);
      if (!exp_each(first, &terms[begin], end - begin, least)) {
        is_done = false;
      }
    });
    return is_done;
  }

  // Sets each term to Op of a value and its slot's entry in `table`. For Shift
  // that value is the update, and for Divide it is the term itself.
  template <typename Op>
  void combine_with_slots(const std::byte* table) const {
    by_update.for_each_piece(nest, [&](const LoopNest& piece, int) {
      piece.for_each_block([&](const Block& block) {
        auto loop = [values = Strided<float>(table, 0, 1),
                     slots = block.slots,
                     count = block.count,
                     first = terms.data() + block.at.update,
                     sources = Strided<float>(updates, block.at.update, 1),
                     pitch = piece.dim().update_stride](auto size, auto apply) {
          for (int64_t i = 0; i < count; ++i) {
            auto* row = first + i * pitch;
            prefetch<float, true>(row, tuning::kInputsAhead);
            if (slots[i] == kDropped) [[unlikely]] {
              std::fill_n(row, int64_t{size}, Op::kIfDropped);
              continue;
            }
            if constexpr (std::is_same_v<Op, Shift>) {
              auto source = sources.from(i * pitch);
              prefetch<float, false>(source.data, tuning::kInputsAhead);
              apply(Replace{}, row, source);
            }
            apply(Op{}, row, values.from(slots[i]));
          }
        };
        if (auto size = piece.row().size; size == 1) {
          loop(Constant<1>{}, [](auto op, float* row, auto from) {
            *row = op(*row, from[0]);
          });
        } else if (kHasVectors) {
          with_vectors([=] {
            loop(size, [=]<typename F>(F, float* row, auto from) {
              reduce_adjacent<F, float>(row, from.data, size);
            });
          });
        } else {
          loop(size, [=]<typename F>(F, float* row, auto from) {
            reduce_strided<F>(row, 1, from, size);
          });
        }
      });
    });
  }
};

} // namespace
} // namespace cpu

void Exponentials::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto& out = outputs[kResult];
  std::span sums(allocate_output<float>(out), out.size());
  std::span terms(allocate_output<float>(outputs[1]), outputs[1].size());
  if (sums.empty() || terms.empty()) {
    return cpu::dispatch(stream(), inputs, out, [=] {
      std::ranges::fill(sums, 1.f);
      std::ranges::fill(terms, 0.f);
    });
  }
  auto laid_out = inputs;
  auto& updates = laid_out[kUpdates] =
      cpu::row_contiguous(inputs[kUpdates], stream());
  auto layout = scatter_layout(laid_out, spec_, Selection(inputs, spec_));
  // A last dimension of size 1 keeps the loop nest from taking a strided one as
  // rows.
  if (!layout.dims.empty() && layout.dims.back().slot_stride != 1) {
    layout.dims.push_back(
        {.index_strides = mx::Strides(layout.axes.size(), 0)});
  }
  cpu::LoopNest nest(std::move(layout), inputs);
  auto into_sums = [&](Reduction reduction, const mx::array& values) {
    auto task = cpu::scatter_task(nest, {reduction}, out, values);
    task.out = out.data<std::byte>();
    return task;
  };
  cpu::SoftmaxTask task{
      .nest = nest,
      .by_update = cpu::Splitter(nest, terms.size(), sizeof(float))
                       .for_writes(&Dim::update_stride),
      .updates = updates.data<std::byte>(),
      .shifts = !normalizes_
          ? cpu::row_contiguous(inputs[kOperand], stream()).data<std::byte>()
          : nullptr,
      .sums = sums,
      .terms = terms,
      .find_maxima = into_sums(Reduction::Maximum, updates),
      .add_terms = into_sums(Reduction::Add, outputs[1])};
  cpu::dispatch(stream(), inputs, out, std::move(task));
}

} // namespace mlx_scatter64
