// Evaluates DotEntries. As in reduce.cpp, a thread goes through a few entries
// once for each tile of columns. Tiles are added up in float64, so a row may be
// of any length.

#include "mlx_scatter64/backend/cpu/segments/lanes.h"
#include "mlx_scatter64/backend/cpu/segments/window.h"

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

// Few enough that their rows stay in the cache from one tile to the next.
constexpr int64_t kPairs = 128;

// The rows of some entries on one side.
struct Side {
  /** An entry that it drops gets row 0, and is cleared in `is_kept`. */
  SCATTER64_INLINE void look_up(
      const EntryArrays& call,
      SegmentInput ids,
      uint32_t count,
      Span entries,
      bool* is_kept) {
    auto size = std::min<int64_t>(
        entries.size() + kEntriesAhead, call.entries - entries.begin);
    auto loop = [&](auto id_of) SCATTER64_INLINE_LAMBDA {
      for (int64_t i = 0; i < size; ++i) {
        auto id = id_of(entries.begin + i);
        is_kept[i] &= id < count;
        rows[i] = id < count ? id : 0;
      }
    };
    call.with_id_reader(ids, loop);
    // The hardware follows rows that come in order.
    prefetches = misses_cache(call, count) &&
        rows[size - 1] - rows[0] > kPairs + kEntriesAhead;
  }

  bool prefetches;
  uint32_t rows[kPairs + kEntriesAhead] = {};
};

struct Pairs {
  Span entries;
  Side targets;
  Side sources;
  bool is_kept[kPairs + kEntriesAhead];
  double sums[kPairs];
};

// Adds to each pair's sum the products of `size` columns of one head.
template <typename T, int64_t size, bool is_gated>
void dot_tile(
    const EntryArrays& call,
    Pairs& pairs,
    int64_t head,
    int64_t column) {
  constexpr int64_t kLanes =
      std::min<int64_t>(size, kVectorBytes / sizeof(Single<T>));
  with_lanes<kLanes>([=, &call, &pairs] {
    auto* targets = call.data<T>(kTargetRows) + column;
    auto* sources = call.data<T>(kSourceRows) + column;
    int64_t width = call.width, pitch = call.source_pitch;
    bool fetches_targets = pairs.targets.prefetches;
    bool fetches_sources = pairs.sources.prefetches;
    for (int64_t i = 0, count = pairs.entries.size(); i < count; ++i) {
      if (fetches_targets) {
        prefetch_row(
            targets, pairs.targets.rows[i + kEntriesAhead] * width, size);
      }
      if (fetches_sources) {
        prefetch_row(
            sources, pairs.sources.rows[i + kEntriesAhead] * pitch, size);
      }
      int64_t target = pairs.targets.rows[i], source = pairs.sources.rows[i];
      Lanes<Single<T>, kLanes> total;
      SCATTER64_UNROLL
      for (int64_t k = 0; k < size; k += kLanes) {
        auto term = load_lanes<kLanes>(targets + target * width + k) *
            load_lanes<kLanes>(sources + source * pitch + k);
        if constexpr (is_gated) {
          auto* weights = call.data<T>(kGateWeights);
          term = gated(
              term,
              load_lanes<kLanes>(
                  call.data<T>(kSourceGate) + source * width + column + k),
              weights ? weights[(pairs.entries.begin + i) * call.heads + head]
                      : 1,
              load_lanes<kLanes>(
                  call.data<T>(kTargetGate) + target * width + column + k),
              call.is_transposed);
        }
        total = k == 0 ? term : total + term;
      }
      pairs.sums[i] += sum_of_lanes<Single<T>, kLanes>(total);
    }
  });
}

template <typename T, bool is_gated, int64_t... sizes>
void dot_span(const EntryArrays& call, Span entries, T* out) {
  Pairs pairs;
  for (auto at = entries.begin; at < entries.end; at += kPairs) {
    pairs.entries = {at, std::min(at + kPairs, entries.end)};
    with_any_vectors([&] {
      std::ranges::fill(pairs.is_kept, true);
      pairs.targets.look_up(
          call, kTargetIds, call.targets, pairs.entries, pairs.is_kept);
      pairs.sources.look_up(
          call, kSourceIds, call.sources, pairs.entries, pairs.is_kept);
    });
    for (int64_t head = 0, column = 0; head < call.heads; ++head) {
      std::ranges::fill(pairs.sums, 0);
      auto cover = [&, end = column + call.channels](auto size) {
        for (; column + size <= end && (kHasVectors || size == 1);
             column += size) {
          dot_tile<T, size, is_gated>(call, pairs, head, column);
        }
      };
      (cover(Constant<sizes>{}), ...);
      for (int64_t i = 0; i < pairs.entries.size(); ++i) {
        out[(at + i) * call.heads + head] =
            T(Single<T>(pairs.is_kept[i] ? pairs.sums[i] : 0));
      }
    }
  }
}

template <typename T>
void dot_all(const EntryArrays& call, T* out) {
  auto loop = dot_span<T, false, 64, 32, 16, 8, 4, 1>;
  if constexpr (!kIsHalf<T>) {
    loop = call.starts[kTargetGate] ? dot_span<T, true, 32, 8, 1> : loop;
  }
  parallel_spans(
      call.batch,
      call.entries,
      2 * call.steps_each(),
      [&](auto item, Span own) {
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
