// Evaluates MarkNonzero and ListMarked on the CPU.

#include "mlx_scatter64/nonzero.h"

#include "mlx_scatter64/backend/cpu/job.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/marks.h"
#include "mlx_scatter64/backend/cpu/scatter.h"
#include "mlx_scatter64/backend/cpu/scratch.h"
#include "mlx_scatter64/backend/cpu/threads.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// The marks of each item of a batch.
struct Batch {
  MarkTiles tiles;
  int64_t items;
  uint32_t* words;

  Marks operator[](int64_t item) const {
    return {tiles, words + item * tiles.words()};
  }

  template <typename Run>
  void for_each_tile(double steps_each, Run run) const {
    parallel_ranges(items * tiles.count, steps_each, [&](auto begin, auto end) {
      for (auto item = begin / tiles.count; item * tiles.count < end; ++item) {
        auto first = item * tiles.count;
        auto last = std::min(end - first, tiles.count);
        for (auto tile = std::max<int64_t>(begin - first, 0); tile < last;
             ++tile) {
          run(item, tile);
        }
      }
    });
  }
};

template <typename Bits>
void mark(const Batch& batch, const std::byte* data, Bits value_bits) {
  static constexpr int64_t kAhead = tuning::kRowBytesAhead / sizeof(Bits);
  auto steps = batch.tiles.size * sizeof(Bits) * tuning::kStepsPerByte;
  batch.for_each_tile(steps, [&](int64_t item, int64_t tile) {
    Strided<Bits> values(data, item * batch.tiles.length, 1);
    auto loop = [=, marks = batch[item], tiles = batch.tiles] {
      prefetch_adjacent<Bits, false>(
          values.data,
          tile * tiles.size + kAhead,
          std::min(tiles.size, kAhead));
      marks.mark(
          tile, [=](int64_t i) { return (values[i] & value_bits) != 0; });
    };
    with_any_vectors(loop);
  });
}

struct ListTask {
  Batch batch;
  ListSpec spec;
  // For each axis.
  std::vector<int32_t*> lists;

  void operator()() const {
    int64_t listed = 0;
    for (int64_t item = 0; item < batch.items; ++item) {
      auto count = std::min(batch[item].total(), spec.size);
      listed += count;
      for (size_t axis = 0; axis < lists.size(); ++axis) {
        auto* unused = lists[axis] + item * spec.size + count;
        fill_in_parallel(unused, spec.size - count, spec.fills[axis]);
      }
    }
    double steps = listed * lists.size() / (batch.items * batch.tiles.count) +
        batch.tiles.size / MarkTiles::kChunk;
    batch.for_each_tile(steps, [&](int64_t item, int64_t tile) {
      auto marks = batch[item];
      auto offset = item * spec.size;
      auto [begin, end] = marks.list(tile, lists[0] + offset, spec.size);
      unravel(offset + begin, offset + end);
    });
  }

  // Turns the positions in the first list into a coordinate in each.
  void unravel(int64_t begin, int64_t end) const {
    for (auto axis = lists.size() - 1; axis > 0; --axis) {
      uint32_t extent = spec.shape[axis];
      auto *positions = lists[0], *coordinates = lists[axis];
      for (auto i = begin; i < end; ++i) {
        uint32_t position = positions[i];
        positions[i] = position / extent;
        coordinates[i] = position % extent;
      }
    }
  }
};

} // namespace
} // namespace cpu

void MarkNonzero::eval_cpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto x = cpu::row_contiguous(inputs[0], stream());
  auto* counts = cpu::allocated(outputs[kMarkCount]);
  cpu::Batch batch{
      MarkTiles(spec_.length),
      int64_t(outputs[kMarkCount].size()),
      reinterpret_cast<uint32_t*>(cpu::allocated(outputs[kMarks]))};
  auto task = [=,
               data = x.data<std::byte>(),
               size = x.itemsize(),
               bits = spec_.value_bits] {
    switch (size) {
      case 1:
        cpu::mark<uint8_t>(batch, data, UINT8_MAX);
        break;
      case 2:
        cpu::mark<uint16_t>(batch, data, bits);
        break;
      case 4:
        cpu::mark<uint32_t>(batch, data, bits);
        break;
      default:
        cpu::mark<uint64_t>(batch, data, bits);
    }
    for (int64_t item = 0; item < batch.items; ++item) {
      counts[item] = batch[item].sum_counts();
    }
  };
  cpu::dispatch(stream(), inputs, outputs[kMarks], task);
}

void ListMarked::eval_cpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto marks = cpu::row_contiguous(inputs[0], stream());
  cpu::ListTask task{
      {MarkTiles(element_count(spec_.shape)),
       int64_t(marks.size() / marks.shape(-1)),
       marks.data<uint32_t>()},
      spec_};
  for (auto& out : outputs) {
    task.lists.push_back(cpu::allocated(out));
  }
  cpu::dispatch(stream(), inputs, outputs[0], std::move(task));
}

} // namespace mlx_scatter64
