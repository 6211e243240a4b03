// Evaluates DotEntries.

#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/segments/entries.h"
#include "mlx_scatter64/backend/cpu/segments/lanes.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

template <typename T, int64_t size>
SCATTER64_INLINE T sum_of_lanes(Lanes<T, size> lanes) {
  if constexpr (size == 1) {
    return lanes;
  } else if constexpr (size == 2) {
    return lanes[0] + lanes[1];
  } else {
    Lanes<T, size / 2> halves[2];
    std::memcpy(halves, &lanes, sizeof(lanes));
    return sum_of_lanes<T, size / 2>(halves[0] + halves[1]);
  }
}

// The sum of `term(first, size)` over `count` columns.
template <typename T, int64_t lanes>
SCATTER64_INLINE T sum_of_columns(int64_t count, auto term) {
  // A row may be of any length, so only this many terms are added as T.
  constexpr int64_t kBlock = 256 * lanes;
  int64_t whole = count & -lanes;
  double sum = 0;
  for (int64_t top = 0; top < whole; top += kBlock) {
    Lanes<T, lanes> total{};
    for (auto i = top; i < std::min(top + kBlock, whole); i += lanes) {
      total += term(i, Constant<lanes>{});
    }
    sum += sum_of_lanes<T, lanes>(total);
  }
  for (auto i = whole; i < count; ++i) {
    sum += term(i, Constant<int64_t{1}>{});
  }
  return sum;
}

template <typename T, int64_t lanes, bool is_gated>
void dot_span(const EntryArrays& call, Span entries, T* out) {
  with_lanes<lanes>([call, entries, out] {
    auto* targets = call.data<T>(kTargetRows);
    auto* sources = call.data<T>(kSourceRows);
    int64_t width = call.width, pitch = call.source_pitch;
    auto ahead = std::min<int64_t>(width, tuning::kRowPrefetchBytes / sizeof(T));
    for (auto entry = entries.begin; entry < entries.end; ++entry) {
      auto later = std::min(entry + tuning::kEntriesAhead / 2, entries.end - 1);
      prefetch_adjacent<T, false>(
          targets, call.id(kTargetIds, later) * width, ahead);
      prefetch_adjacent<T, false>(
          sources, call.id(kSourceIds, later) * pitch, ahead);
      int64_t target = call.id(kTargetIds, entry);
      int64_t source = call.id(kSourceIds, entry);
      bool is_kept = target < call.targets && source < call.sources;
      for (int64_t head = 0; head < call.heads; ++head) {
        int64_t place = entry * call.heads + head, first = head * call.channels;
        auto term = [&](int64_t i, auto size) SCATTER64_INLINE_LAMBDA {
          auto load = [&](const T* rows, int64_t start) SCATTER64_INLINE_LAMBDA {
            return load_lanes<size>(rows + start + first + i);
          };
          auto product =
              load(targets, target * width) * load(sources, source * pitch);
          if constexpr (is_gated) {
            auto* weights = call.data<T>(kGateWeights);
            return gated(
                product,
                load(call.data<T>(kSourceGate), source * width),
                weights ? weights[place] : 1,
                load(call.data<T>(kTargetGate), target * width),
                call.is_transposed);
          } else {
            return product;
          }
        };
        out[place] =
            T(sum_of_columns<Single<T>, lanes>(is_kept * call.channels, term));
      }
    }
  });
}

template <typename T>
void dot_all(const EntryArrays& call, T* out) {
  constexpr int64_t kLanes = kVectorBytes / sizeof(Single<T>);
  auto loop = kHasVectors ? dot_span<T, kLanes, false> : dot_span<T, 1, false>;
  if constexpr (!kIsHalf<T>) {
    if (call.starts[kTargetGate]) {
      loop = kHasVectors ? dot_span<T, kLanes, true> : dot_span<T, 1, true>;
    }
  }
  parallel_spans(
      call.batch, call.entries, 2 * call.steps_each(), [&](auto item, Span own) {
        loop(call.item(item), own, out + item * call.entries * call.heads);
      });
}

} // namespace
} // namespace cpu

void DotEntries::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::EntryArrays call(call_of(inputs));
  void* out = allocate_output(outputs[0]);
  cpu::dispatch(stream(), inputs, outputs[0], [=] {
    cpu::with_float_type(call.encoding, [&]<typename T>(T*) {
      cpu::dot_all(call, static_cast<T*>(out));
    });
  });
}

} // namespace mlx_scatter64
