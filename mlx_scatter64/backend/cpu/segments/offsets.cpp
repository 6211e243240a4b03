// Evaluates the primitives that make offsets, and those that expand them.

#include <numeric>

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/segments/entries.h"
#include "mlx_scatter64/ops/repeat.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// Stores the running totals by `join`, which stop rising at INT32_MAX.
template <typename T>
void scan(const T* given, int64_t count, int threads, int32_t* out, auto join) {
  auto clamped = [=](int64_t i) -> int64_t {
    return std::clamp<T>(given[i], 0, INT32_MAX);
  };
  int64_t pieces = threads > 1 ? threads * tuning::kPiecesPerThread : 1;
  auto start = [=](int64_t piece) { return count * piece / pieces; };
  std::vector<int64_t> before(pieces);
  parallel_for(pieces - 1, threads, [&](int64_t piece, int) {
    before[piece + 1] = with_any_vectors([=] {
      int64_t total = 0;
      for (auto i = start(piece), end = start(piece + 1); i < end; ++i) {
        total = join(total, clamped(i));
      }
      return total;
    });
  });
  std::partial_sum(before.begin(), before.end(), before.begin(), join);
  parallel_for(pieces, threads, [&](int64_t piece, int) {
    with_any_vectors([=, first = before[piece]] {
      auto total = first;
      for (auto i = start(piece), end = start(piece + 1); i < end; ++i) {
        total = join(total, clamped(i));
        out[i] = std::min<int64_t>(total, INT32_MAX);
      }
    });
  });
}

// If the output's items are longer than the input's, they begin with a 0.
void scan_items(const SegmentCall& call, mx::array& output, auto join) {
  auto& input = call[kTargetOffsets];
  auto* out = allocate_output<int32_t>(output);
  int64_t count = input.shape(1), pitch = output.shape(1);
  auto run = [=, arrays = EntryArrays(call), dtype = input.dtype()] {
    int threads = std::clamp<int64_t>(
        count / tuning::kStepsPerThread,
        1,
        arrays.batch > 1 ? 1 : thread_limit());
    parallel_each(arrays.batch, count, [&](int64_t item) {
      auto* own = out + item * pitch;
      own[0] = 0;
      auto as = [&]<typename T>(T) {
        auto* given = arrays.data<T>(kTargetOffsets) + item * count;
        scan(given, count, threads, own + pitch - count, join);
      };
      dtype == mx::int32        ? as(int32_t{})
          : dtype == mx::uint32 ? as(uint32_t{})
          : dtype == mx::int64  ? as(int64_t{})
                                : as(uint64_t{});
    });
  };
  dispatch(call.s, {input}, output, run);
}

// Covers `places` in order. It calls `visit(segment, run)` with the places that
// each segment has there, which may be none, and `pad(run)` with the others.
void for_each_run(
    const uint32_t* offsets,
    int64_t segments,
    Span places,
    auto visit,
    auto pad) {
  auto* ends = offsets + 1;
  auto at = places.begin;
  auto* end = std::partition_point(
      ends, ends + segments, [=](int64_t place) { return place <= at; });
  auto run_up_to = [&](int64_t place) {
    auto begin = at;
    at = std::max(begin, std::min(place, places.end));
    return Span{begin, at};
  };
  pad(run_up_to(offsets[0]));
  for (; end != ends + segments && at < places.end; ++end) {
    visit(end - ends, run_up_to(*end));
  }
  pad(run_up_to(places.end));
}

// Gives each of `places` the value of its segment, or else `padding`.
template <typename T>
void fill_runs(
    const uint32_t* offsets,
    int64_t segments,
    Span places,
    T* out,
    auto value_of,
    T padding) {
  // The end of a short run is hard to predict. So this many places are always
  // written, and the next runs overwrite what was too much.
  constexpr int64_t kLeast = tuning::kShortRun;
  auto fill = [=](int64_t segment, Span run) {
    T value = value_of(segment);
    if (run.size() <= kLeast && run.begin <= places.end - kLeast) [[likely]] {
      std::fill_n(out + run.begin, kLeast, value);
    } else {
      std::fill_n(out + run.begin, run.size(), value);
    }
  };
  auto pad = [=](Span run) {
    std::fill_n(out + run.begin, run.size(), padding);
  };
  with_any_vectors([=] { for_each_run(offsets, segments, places, fill, pad); });
}

// Repeats `count` rows of `width` elements.
template <typename T>
void repeat_rows(
    const uint32_t* offsets,
    Span places,
    const std::byte* rows,
    int64_t count,
    int64_t width,
    T padding,
    T* out) {
  if (width == 1) {
    auto element = [=](int64_t row) { return Strided<T>(rows, 0, 1)[row]; };
    return fill_runs(offsets, count, places, out, element, padding);
  }
  auto copy = [=](int64_t row, Span run) {
    auto* from = rows + row * width * sizeof(T);
    for (auto place = run.begin; place < run.end; ++place) {
      for_each_chunk<kVectorBytes / sizeof(T)>(
          width, [=, to = out + place * width](int64_t i, auto size) {
            std::memcpy(to + i, from + i * sizeof(T), size * sizeof(T));
          });
    }
  };
  auto pad = [=](Span run) {
    std::fill_n(out + run.begin * width, run.size() * width, padding);
  };
  with_any_vectors([=] { for_each_run(offsets, count, places, copy, pad); });
}

} // namespace
} // namespace cpu

void CleanOffsets::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::scan_items(call_of(inputs), outputs[0], [](int64_t a, int64_t b) {
    return std::max(a, b);
  });
}

void SumCounts::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::scan_items(call_of(inputs), outputs[0], std::plus{});
}

void ExpandOffsets::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::EntryArrays call(call_of(inputs));
  auto* ids = allocate_output<uint32_t>(outputs[0]);
  cpu::dispatch(stream(), inputs, outputs[0], [=] {
    cpu::parallel_spans(call.batch, call.entries, 1, [&](auto item, auto own) {
      cpu::fill_runs(
          call.item(item).template data<uint32_t>(kTargetOffsets),
          call.targets,
          own,
          ids + item * call.entries,
          std::identity{},
          call.targets);
    });
  });
}

void Repeat::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto x = cpu::row_contiguous(inputs[kRepeated], stream());
  int64_t count = x.shape(spec_.axis), size = spec_.size;
  int64_t width =
      element_count({x.shape().begin() + spec_.axis + 1, x.shape().end()});
  int64_t items = x.size() / (count * width);
  auto* offsets =
      cpu::row_contiguous(inputs[kRunOffsets], stream()).data<uint32_t>();
  auto* rows = x.data<std::byte>();
  auto* fill = inputs[kPadding].data<std::byte>();
  auto* out = allocate_output<void>(outputs[0]);
  cpu::with_bits(x.dtype(), [&]<typename T>(T) {
    cpu::dispatch(stream(), inputs, outputs[0], [=] {
      double steps =
          double(count) / size + cpu::tuning::kStepsPerByte * width * sizeof(T);
      cpu::parallel_spans(items, size, steps, [&](int64_t item, cpu::Span own) {
        cpu::repeat_rows<T>(
            offsets,
            own,
            rows + item * count * width * sizeof(T),
            count,
            width,
            cpu::Strided<T>(fill, 0, 0)[0],
            static_cast<T*>(out) + item * size * width);
      });
    });
  });
}

} // namespace mlx_scatter64
