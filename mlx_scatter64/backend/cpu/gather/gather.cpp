// Evaluates a gather, or a search for ties, on the CPU.

#include "kernels/shared/ties.h"
#include "mlx_scatter64/backend/common/stand_ins.h"
#include "mlx_scatter64/backend/cpu/gather/gather_loops.h"
#include "mlx_scatter64/backend/cpu/indexing/split.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

template <typename T>
void gather(
    const LoopNest& nest,
    const std::byte* operand,
    const std::byte* fill,
    T* result) {
  auto pitch = nest.dim().position_stride;
  auto finish = [&](const Cursor& at, int64_t count) {
    if (nest.has_row_mask()) {
      T value = Strided<T>(fill, 0, 0)[0];
      auto mask = nest.row_mask(at);
      fill_masked_out(
          result + at.position, pitch, count, nest.row().size, mask, value);
    }
    return count;
  };
  nest.for_each_block(
      [&](const Block& block) {
        auto fills = updates_of<T>(nest, fill, block.at.update);
        T* out = result + block.at.position;
        gather_block(block, nest.row(), operand, fills, out, pitch);
        finish(block.at, block.count);
      },
      [&](const Cursor& at, int64_t left) {
        // A row mask is applied while the rows are still in the cache.
        auto most = nest.has_row_mask() ? std::min(left, tuning::kBlock) : left;
        T* out = result + at.position;
        return finish(at, gather_flat(nest, at, most, operand, out, pitch));
      });
}

template <typename T>
void compare(
    Strided<T> updates,
    const T* slots,
    int64_t count,
    Encoding encoding,
    bool* out) {
  auto loop = [=](auto are_tied) {
    for_each_element(updates, count, [=](int64_t i, T update) {
      out[i] = are_tied(update, slots[i]);
    });
  };
  if constexpr (sizeof(T) == sizeof(uint64_t)) {
    if (encoding == Encoding::Complex64) {
      return loop([](T a, T b) { return complex_numbers_tie(a, b); });
    }
  }
  loop([rule = tie_rule<T>(encoding, sizeof(T))](T a, T b) {
    return numbers_tie(a, b, rule);
  });
}

// Gathers a tile at a time into a buffer, and compares that with the updates.
template <typename T>
void find_ties(
    const LoopNest& nest,
    const std::byte* operand,
    const std::byte* data,
    Encoding encoding,
    bool* result) {
  alignas(kVectorBytes) T buffer[tuning::kTile];
  nest.for_each_tile(tuning::kTile, [&](const LoopNest& tile, int64_t first) {
    auto width = tile.row().size, pitch = tile.dim().position_stride;
    auto updates = updates_of<T>(nest, data, first);
    auto finish = [&](const Cursor& at, int64_t steps) {
      bool* out = result + at.position;
      updates.for_each_run(
          steps, width, pitch == width, [&](auto i, auto run, auto count) {
            compare(run, buffer + i * width, count, encoding, out + i * pitch);
          });
      updates.starts = updates.starts.from(steps);
      return steps;
    };
    tile.for_each_block(
        [&](const Block& block) {
          gather_block(block, tile.row(), operand, updates, buffer, width);
          finish(block.at, block.count);
          for (int64_t i = 0; !block.drops_none && i < block.count; ++i) {
            if (block.slots[i] == kDropped) {
              std::fill_n(result + block.at.position + i * pitch, width, false);
            }
          }
        },
        [&](const Cursor& at, int64_t left) {
          return finish(
              at, gather_flat(tile, at, left, operand, buffer, width));
        });
  });
}

// Calls `read(piece, operand, updates, bits)`, with a zero as wide as the
// operand.
void evaluate(
    Indexing& op,
    const Arrays& inputs,
    mx::array& out,
    RowMasks masks,
    auto read) {
  if (out.size() == 0) {
    return;
  }
  auto& operand = inputs[kOperand];
  LoopNest nest(gather_layout(inputs, op.spec()), inputs, masks);
  auto split = Splitter(nest, out.size(), operand.itemsize())
                   .for_writes(&Dim::position_stride);
  auto run = [=,
              dtype = operand.dtype(),
              slots = operand.size() ? data_of(operand) : nullptr,
              updates = data_of(inputs[kUpdates])](const LoopNest& piece, int) {
    with_bits(dtype, [&](auto bits) { read(piece, slots, updates, bits); });
  };
  dispatch(op.stream(), inputs, out, [nest = std::move(nest), split, run] {
    split.for_each_piece(nest, std::cref(run));
  });
}

} // namespace

} // namespace cpu

void Gather::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto* result = allocate_output<void>(outputs[kResult]);
  auto masks =
      inputs[kUpdates].size() == 1 ? cpu::RowMasks::Keep : cpu::RowMasks::Split;
  cpu::evaluate(
      *this,
      inputs,
      outputs[kResult],
      masks,
      [result]<typename T>(
          auto& piece, const std::byte* operand, auto* fills, T) {
        cpu::gather(piece, operand, fills, static_cast<T*>(result));
      });
  stand_in_for_inputs(outputs, sparse_inputs(inputs));
}

void Ties::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto* result = allocate_output<bool>(outputs[kResult]);
  auto encoding = encoding_of(inputs[kOperand].dtype());
  cpu::evaluate(
      *this,
      inputs,
      outputs[kResult],
      cpu::RowMasks::Split,
      [=]<typename T>(auto& piece, const std::byte* operand, auto* updates, T) {
        cpu::find_ties<T>(piece, operand, updates, encoding, result);
      });
}

} // namespace mlx_scatter64
