// Evaluates the primitives that make offsets, and those that expand them.

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/segments/entries.h"
#include "mlx_scatter64/ops/repeat.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// Calls `scan(given, count, out)` for each item of the batch, with its integers
// in their own type.
void scan_items(const SegmentCall& call, mx::array& output, auto scan) {
  auto& input = call[kTargetOffsets];
  auto* out = allocate_output<int32_t>(output);
  int64_t count = input.shape(1), pitch = output.shape(1);
  auto run = [=, arrays = EntryArrays(call), dtype = input.dtype()] {
    parallel_each(arrays.batch, count, [&](int64_t item) {
      auto as = [&]<typename T>(T) {
        auto* given = arrays.data<T>(kTargetOffsets);
        scan(given + item * count, count, out + item * pitch);
      };
      dtype == mx::int32        ? as(int32_t{})
          : dtype == mx::uint32 ? as(uint32_t{})
          : dtype == mx::int64  ? as(int64_t{})
                                : as(uint64_t{});
    });
  };
  dispatch(call.s, {input}, output, run);
}

// Covers `places` by calling `visit(segment, run)`, in order. A *run* is the
// places that one segment has there, and may be empty. Places outside every
// segment have the number of segments as theirs.
void for_each_run(
    const uint32_t* offsets,
    int64_t segments,
    Span places,
    auto visit) {
  auto* ends = offsets + 1;
  int64_t segment = std::partition_point(
                        ends,
                        ends + segments,
                        [&](int64_t end) { return end <= places.begin; }) -
      ends;
  auto visit_up_to = [&](int64_t end, int64_t owner) {
    end = std::clamp(end, places.begin, places.end);
    visit(owner, Span{std::exchange(places.begin, end), end});
  };
  visit_up_to(offsets[0], segments);
  for (; segment < segments && places.size() > 0; ++segment) {
    visit_up_to(ends[segment], segment);
  }
  visit_up_to(places.end, segments);
}

// Gives each of `places` the value of its segment.
template <typename T>
void fill_runs(
    const uint32_t* offsets,
    int64_t segments,
    Span places,
    T* out,
    auto value_of) {
  // The end of a short run is hard to predict. So this many places are always
  // written, and the next runs overwrite what was too much.
  constexpr int64_t kLeast = tuning::kShortRun;
  with_any_vectors([=] {
    for_each_run(offsets, segments, places, [=](int64_t segment, Span run) {
      T value = value_of(segment);
      if (run.size() <= kLeast && run.begin + kLeast <= places.end) {
        std::fill_n(out + run.begin, kLeast, value);
      } else {
        std::fill_n(out + run.begin, run.size(), value);
      }
    });
  });
}

// Repeats `count` rows of `width` elements.
template <typename T>
void repeat_rows(
    const uint32_t* offsets,
    Span places,
    Strided<T> rows,
    int64_t count,
    int64_t width,
    T fill,
    T* out) {
  if (width == 1) {
    return fill_runs(offsets, count, places, out, [=](int64_t row) {
      return row < count ? rows[row] : fill;
    });
  }
  with_any_vectors([=] {
    for_each_run(offsets, count, places, [=](int64_t row, Span run) {
      if (row == count) {
        std::fill_n(out + run.begin * width, run.size() * width, fill);
        return;
      }
      auto* from = rows.from(row * width).data;
      for (auto place = run.begin; place < run.end; ++place) {
        for_each_chunk<kVectorBytes / sizeof(T)>(
            width, [=, to = out + place * width](int64_t i, auto size) {
              std::memcpy(to + i, from + i * sizeof(T), size * sizeof(T));
            });
      }
    });
  });
}

} // namespace
} // namespace cpu

void CleanOffsets::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto clean = []<typename T>(const T* given, int64_t count, int32_t* out) {
    T most = 0;
    for (int64_t i = 0; i < count; ++i) {
      most = std::max(most, given[i]);
      out[i] = std::min<T>(most, INT32_MAX);
    }
  };
  cpu::scan_items(call_of(inputs), outputs[0], clean);
}

void SumCounts::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto sum = []<typename T>(const T* given, int64_t count, int32_t* out) {
    int64_t total = out[0] = 0;
    for (int64_t i = 0; i < count; ++i) {
      total += std::clamp<T>(given[i], 0, INT32_MAX);
      out[i + 1] = std::min<int64_t>(total, INT32_MAX);
    }
  };
  cpu::scan_items(call_of(inputs), outputs[0], sum);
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
          std::identity{});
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
            {rows, item * count * width, 1},
            count,
            width,
            cpu::Strided<T>(fill, 0, 0)[0],
            static_cast<T*>(out) + item * size * width);
      });
    });
  });
}

} // namespace mlx_scatter64
