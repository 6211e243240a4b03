// Evaluates MarkNonzero and ListMarked on the CPU.

#include "mlx_scatter64/ops/nonzero.h"

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/keys/bitmap.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// The bitmap of each item of a batch.
struct Batch {
  BitmapTiles tiles;
  int64_t items;
  uint32_t* words;

  Bitmap operator[](int64_t item) const {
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
    auto loop = [=, bitmap = batch[item], tiles = batch.tiles] {
      prefetch_adjacent<Bits, false>(
          values.data,
          tile * tiles.size + kAhead,
          std::min(tiles.size, kAhead));
      bitmap.mark(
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
        batch.tiles.size / BitmapTiles::kChunk;
    batch.for_each_tile(steps, [&](int64_t item, int64_t tile) {
      auto bitmap = batch[item];
      auto offset = item * spec.size;
      auto [begin, end] = bitmap.list(tile, lists[0] + offset, spec.size);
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

void MarkNonzero::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto x = cpu::row_contiguous(inputs[0], stream());
  auto* counts = allocate_output<int32_t>(outputs[kMarkCount]);
  cpu::Batch batch{
      BitmapTiles(spec_.length),
      int64_t(outputs[kMarkCount].size()),
      allocate_output<uint32_t>(outputs[kBitmap])};
  auto task = [=,
               data = x.data<std::byte>(),
               dtype = x.dtype(),
               bits = spec_.value_bits] {
    cpu::with_bits(
        dtype, [&]<typename T>(T) { cpu::mark<T>(batch, data, bits); });
    for (int64_t item = 0; item < batch.items; ++item) {
      counts[item] = batch[item].sum_counts();
    }
  };
  cpu::dispatch(stream(), inputs, outputs[kBitmap], task);
}

void ListMarked::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto bitmap = cpu::row_contiguous(inputs[0], stream());
  cpu::ListTask task{
      {BitmapTiles(element_count(spec_.shape)),
       int64_t(bitmap.size() / bitmap.shape(-1)),
       bitmap.data<uint32_t>()},
      spec_};
  for (auto& out : outputs) {
    task.lists.push_back(allocate_output<int32_t>(out));
  }
  cpu::dispatch(stream(), inputs, outputs[0], std::move(task));
}

} // namespace mlx_scatter64
