// Evaluates a gather, or a search for ties, on the CPU.

#include "kernels/shared/ties.h"
#include "mlx_scatter64/backend/cpu/gather_loops.h"
#include "mlx_scatter64/backend/cpu/scratch.h"
#include "mlx_scatter64/backend/cpu/split.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

template <typename T>
void gather(
    const Job& job,
    const std::byte* operand,
    const std::byte* fill,
    T* result) {
  auto pitch = job.dim().position_stride;
  auto finish = [&](const Cursor& at, int64_t count) {
    if (job.has_row_mask()) {
      T value = Strided<T>(fill, 0, 0)[0];
      auto mask = job.row_mask(at);
      fill_masked_out(
          result + at.position, pitch, count, job.row().size, mask, value);
    }
    return count;
  };
  job.for_each_block(
      [&](const Block& block) {
        auto fills = updates_of<T>(job, fill, block.at.update);
        T* out = result + block.at.position;
        gather_block(block, job.row(), operand, fills, out, pitch);
        finish(block.at, block.count);
      },
      [&](const Cursor& at, int64_t left) {
        // A row mask is applied while the rows are still in the cache.
        auto most = job.has_row_mask() ? std::min(left, tuning::kBlock) : left;
        T* out = result + at.position;
        return finish(at, gather_flat(job, at, most, operand, out, pitch));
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
    const Job& job,
    const std::byte* operand,
    const std::byte* data,
    Encoding encoding,
    bool* result) {
  alignas(kVectorBytes) T buffer[tuning::kTile];
  job.for_each_tile(tuning::kTile, [&](const Job& tile, int64_t first) {
    auto width = tile.row().size, pitch = tile.dim().position_stride;
    auto updates = updates_of<T>(job, data, first);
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

} // namespace
} // namespace cpu

void Gather::eval_cpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto& out = outputs[kResult];
  auto* result = cpu::allocated<void>(out);
  if (out.size() == 0) {
    return;
  }
  auto& operand = inputs[kOperand];
  auto* slots = operand.size() ? operand.data<std::byte>() : nullptr;
  auto* updates = inputs[kUpdates].data<std::byte>();
  bool finds_ties = spec_.kind == CallKind::Ties;
  bool has_one_fill = !finds_ties && inputs[kUpdates].size() == 1;
  cpu::Job job(
      gather_layout(inputs, spec_),
      inputs,
      has_one_fill ? cpu::RowMasks::Keep : cpu::RowMasks::Split);
  auto split = cpu::split_writes(job, operand, &Dim::position_stride);
  auto read = [=, dtype = operand.dtype()](const cpu::Job& piece, int) {
    cpu::with_bits(dtype, [&]<typename T>(T) {
      if (finds_ties) {
        auto* flags = static_cast<bool*>(result);
        cpu::find_ties<T>(piece, slots, updates, encoding_of(dtype), flags);
      } else {
        cpu::gather(piece, slots, updates, static_cast<T*>(result));
      }
    });
  };
  cpu::dispatch(stream(), inputs, out, [job = std::move(job), split, read] {
    split.for_each_piece(job, std::cref(read));
  });
}

} // namespace mlx_scatter64
