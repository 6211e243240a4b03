// Evaluates ReduceEntries.
//
// A thread looks up the entries of a few segments in a Window. It then goes
// through the window once for each *tile* of columns, whose totals fit in
// registers. A segment that is longer than a window is cut up from its own
// start, so its bits depend on nothing outside it, nor on the threads.

#include "mlx_scatter64/backend/common/stand_ins.h"
#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/segments/totals.h"
#include "mlx_scatter64/backend/cpu/segments/window.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

template <typename Reduce>
constexpr bool kIsGated = requires { requires Reduce::kIsGated; };

template <typename Reduce>
constexpr bool kFindsEntries = requires { requires Reduce::kFindsEntries; };

template <typename Reduce>
using Result = std::
    conditional_t<kFindsEntries<Reduce>, int64_t, typename Reduce::Element>;

// Where a window's first segment has its results, or else its totals.
struct Destination {
  void* results;
  void* totals;
};

// Reduces `size` columns of one head, for each segment of a window.
template <typename Reduce, int64_t size>
void reduce_tile(
    const EntryArrays& call,
    const Window& window,
    int64_t head,
    int64_t column,
    Destination to) {
  using T = typename Reduce::Element;
  using Total = typename Reduce::Total;
  constexpr int64_t kLanes = std::min(size, Reduce::kLanes);
  constexpr int64_t kVectors = size / kLanes;
  static const T kOne = T(1);
  auto weights_of = [&](SegmentInput input) {
    auto* weights = call.data<T>(input);
    return std::pair<const T*, int64_t>(
        weights ? weights + window.first_entry * call.heads + head : &kOne,
        weights ? call.heads : 0);
  };
  auto columns_of = [&](SegmentInput input) {
    return call.starts[input] ? call.data<T>(input) + column : nullptr;
  };
  with_lanes<kLanes>([=, &call, &window] {
    // As locals, so the compiler knows that no store changes them.
    const Reduce reduce(call);
    auto *entries = window.entries, *sources = window.sources;
    auto* rows = columns_of(kSourceRows);
    auto* source_gate = columns_of(kSourceGate);
    auto* target_gate = columns_of(kTargetGate);
    auto weights = weights_of(kWeights),
         gate_weights = weights_of(kGateWeights);
    bool is_transposed = call.is_transposed;
    bool prefetches = misses_cache(call, call.sources);
    int64_t pitch = call.source_pitch, width = call.width;
    auto [first, end] = window.segments;
    for (int64_t n = 0, i = 0; n < end - first; ++n) {
      Lanes<Total, kLanes> totals[kVectors];
      SCATTER64_UNROLL
      for (auto& total : totals) {
        if constexpr (kLanes == 1) {
          total = Reduce::start();
        } else {
          total = Lanes<Total, kLanes>{} + Reduce::start();
        }
      }
      for (int64_t last = window.ends[n]; i < last; ++i) {
        if (prefetches) {
          int64_t later = sources[i + kEntriesAhead];
          prefetch_row(rows, later * pitch, size);
          if constexpr (kIsGated<Reduce>) {
            prefetch_row(source_gate, later * width, size);
          }
        }
        int64_t entry = entries[i], source = sources[i];
        // A half is slow to convert.
        Single<T> weight = kIsHalf<T> && weights.second == 0
            ? 1
            : load_one<kLanes>(weights.first + entry * weights.second);
        SCATTER64_UNROLL
        for (int64_t k = 0; k < kVectors; ++k) {
          auto x = load_lanes<kLanes>(rows + source * pitch + k * kLanes);
          if constexpr (kIsGated<Reduce>) {
            totals[k] += gated(
                x * weight,
                load_lanes<kLanes>(source_gate + source * width + k * kLanes),
                gate_weights.first[entry * gate_weights.second],
                load_lanes<kLanes>(
                    target_gate + (first + n) * width + k * kLanes),
                is_transposed);
          } else if constexpr (kFindsEntries<Reduce>) {
            totals[k] = reduce.template with_entry<kLanes>(
                totals[k], x, window.first_entry + entry);
          } else {
            totals[k] =
                reduce.template with_entry<kLanes>(totals[k], x, weight);
          }
        }
      }
      SCATTER64_UNROLL
      for (int64_t k = 0; k < kVectors; ++k) {
        auto total = totals[k];
        auto at = n * width + column + k * kLanes;
        if (to.totals) [[unlikely]] {
          std::memcpy(
              static_cast<Total*>(to.totals) + at, &total, sizeof(total));
        } else {
          store_lanes<kLanes>(
              static_cast<Result<Reduce>*>(to.results) + at,
              reduce.template result<kLanes>(total, window.count(n)));
        }
      }
    }
  });
}

// What depends on the dtype and the reduction.
struct Loops {
  using Tile = void (*)(
      const EntryArrays&,
      const Window&,
      int64_t,
      int64_t,
      Destination);

  /** With their sizes, from the widest. */
  std::vector<std::pair<int64_t, Tile>> tiles;
  /** Merges one row of totals into another. */
  void (*merge)(void* into, const void* from, int64_t width);
  /** Stores the results of a row of totals, of `count` entries. */
  void (*finish)(
      const EntryArrays&,
      const void* totals,
      int64_t count,
      void* out);
  int64_t total_bytes;
};

template <typename Reduce, int64_t... sizes>
Loops loops_of() {
  using Total = typename Reduce::Total;
  Loops loops{
      .merge =
          [](void* into, const void* from, int64_t width) {
            auto* a = static_cast<Total*>(into);
            auto* b = static_cast<const Total*>(from);
            for (int64_t i = 0; i < width; ++i) {
              a[i] = Reduce::merged(a[i], b[i]);
            }
          },
      .finish =
          [](const EntryArrays& call,
             const void* totals,
             int64_t count,
             void* out) {
            Reduce reduce(call);
            for (int64_t i = 0; i < call.width; ++i) {
              store_lanes<1>(
                  static_cast<Result<Reduce>*>(out) + i,
                  reduce.template result<1>(
                      static_cast<const Total*>(totals)[i], count));
            }
          },
      .total_bytes = sizeof(Total)};
  if (kHasVectors || Reduce::kLanes == 1) {
    loops.tiles = {{sizes, reduce_tile<Reduce, sizes>}...};
  }
  loops.tiles.push_back({1, reduce_tile<Reduce, 1>});
  return loops;
}

template <typename T>
Loops float_loops(const SegmentLayout& call) {
  constexpr int64_t kLanes = kVectorBytes / sizeof(Single<T>);
  if (call.winner != Winner::Value) {
    if constexpr (std::is_same_v<T, double>) {
      return loops_of<FirstBest<T>, 4>();
    } else {
      return loops_of<FirstBestFloat<T>, 16, 4>();
    }
  }
  if (call.reduction == SegmentReduction::Maximum ||
      call.reduction == SegmentReduction::Minimum) {
    return loops_of<FloatExtremum<T>, 4 * kLanes, kLanes, 4>();
  }
  if constexpr (!kIsHalf<T>) {
    if (call.element_bytes[kTargetGate] > 0) {
      return loops_of<FloatSum<T, T, true>, 4 * kLanes, kLanes>();
    }
  }
  bool is_mean = call.reduction == SegmentReduction::Mean;
  if constexpr (std::is_same_v<T, double>) {
    return is_mean ? loops_of<Float64Mean, 4>()
                   : loops_of<FloatSum<T, T>, 32, 16, 8, 4>();
  } else {
    if constexpr (std::is_same_v<T, float>) {
      if (!is_mean) {
        return loops_of<FloatSum<T, T>, 64, 48, 32, 24, 16, 8, 4, 2>();
      }
    }
    return loops_of<FloatSum<T, double>, 32, 24, 16, 8, 4>();
  }
}

template <typename T>
Loops integer_loops(const SegmentLayout& call) {
  constexpr int64_t kLanes = kVectorBytes / sizeof(T);
  if (call.winner != Winner::Value) {
    return loops_of<FirstBest<T>, 4>();
  }
  if (call.reduction == SegmentReduction::Mean) {
    return loops_of<IntegerAverage<T>, 4>();
  }
  return call.reduction == SegmentReduction::Sum
      ? loops_of<IntegerSum<T>, 8 * kLanes, 2 * kLanes, kLanes, kLanes / 2>()
      : loops_of<IntegerExtremum<T>, 4 * kLanes, kLanes>();
}

Loops loops_for(const SegmentLayout& call, mx::Dtype dtype) {
  Loops loops;
  if (is_float(call.encoding)) {
    with_float_type(
        call.encoding, [&]<typename T>(T*) { loops = float_loops<T>(call); });
  } else {
    with_bits(dtype, [&]<typename T>(T) { loops = integer_loops<T>(call); });
  }
  return loops;
}

class Reducing {
 public:
  Reducing(const SegmentCall& call, std::byte* out)
      : call_(call),
        loops_(loops_for(call_, call[kSourceRows].dtype())),
        row_bytes_(call_.width * loops_.total_bytes),
        out_(out) {
    // The last tile may overlap the one before, which stores the same totals.
    for (int64_t first = 0, count = call_.channels; first < count;) {
      auto tile = std::ranges::find_if(loops_.tiles, [&](auto& each) {
        return each.first <= count - first;
      });
      if (tile->first < count - first && tile != loops_.tiles.begin() &&
          tile[-1].first <= count) {
        --tile;
      }
      first = std::min(first + tile->first, count);
      tiles_.push_back({first - tile->first, tile->second});
    }
  }

  void operator()() const {
    auto parts = for_each_share(call_, [&](int64_t item, Span segments) {
      reduce_share(item, segments);
    });
    if (parts.empty()) {
      return;
    }
    // A row for each part's totals, and one to work in.
    Scratch<std::byte> scratch(2 * parts.size() * row_bytes_);
    auto totals = [&](int64_t n) {
      return scratch.data() + 2 * n * row_bytes_;
    };
    std::vector<int64_t> counts(parts.size());
    for_each_part(call_, parts, [&](int64_t n) {
      auto& part = parts[n];
      counts[n] = reduce_long(
          call_.item(part.item), part.segment, part.places, totals(n));
    });
    for (int64_t n = 0; n < std::ssize(parts); n = parts[n].siblings.end) {
      merge_in_pairs(parts[n].siblings, [&](int64_t a, int64_t b) {
        loops_.merge(totals(a), totals(b), call_.width);
        counts[a] += counts[b];
      });
      auto* out = row_of(parts[n].item, parts[n].segment);
      loops_.finish(call_, totals(n), counts[n], out);
    }
  }

 private:
  std::byte* row_of(int64_t item, int64_t segment) const {
    return out_ +
        (item * call_.targets + segment) * call_.width * call_.result_bytes;
  }

  void reduce_window(
      const EntryArrays& own,
      const Window& window,
      Destination to) const {
    for (int64_t head = 0; head < own.heads; ++head) {
      for (auto [channel, tile] : tiles_) {
        tile(own, window, head, head * own.channels + channel, to);
      }
    }
  }

  // Returns the entries that it kept. `totals` has room for two rows.
  int64_t reduce_long(
      const EntryArrays& own,
      int64_t segment,
      Span places,
      std::byte* totals) const {
    Window window;
    window.segments = {segment, segment + 1};
    int64_t count = 0;
    for (auto at = places.begin; at < places.end; at += kWindow) {
      window.ends[0] = std::min(places.end - at, kWindow);
      window.look_up(own, {at, at + window.ends[0]});
      count += window.count(0);
      reduce_window(
          own, window, {.totals = totals + (at > places.begin) * row_bytes_});
      if (at > places.begin) {
        loops_.merge(totals, totals + row_bytes_, own.width);
      }
    }
    return count;
  }

  void reduce_share(int64_t item, Span segments) const {
    auto own = call_.item(item);
    std::vector<std::byte> totals;
    Window window;
    for (auto next = segments.begin; next < segments.end;) {
      auto first = next;
      auto places = own.places(first);
      auto* out = row_of(item, first);
      if (places.size() > kWindow) {
        if (++next; places.size() <= tuning::kSharedSegment) {
          totals.resize(2 * row_bytes_);
          auto count = reduce_long(own, first, places, totals.data());
          loops_.finish(own, totals.data(), count, out);
        }
        continue;
      }
      for (auto last = std::min(first + kWindow, segments.end); next < last;
           ++next) {
        auto end = std::max(own.offset(next + 1), places.end);
        if (end - places.begin > kWindow) {
          break;
        }
        window.ends[next - first] = (places.end = end) - places.begin;
      }
      window.segments = {first, next};
      window.look_up(own, places);
      reduce_window(own, window, {.results = out});
    }
  }

  EntryArrays call_;
  Loops loops_;
  int64_t row_bytes_;
  std::byte* out_;
  /** Those that cover a head, each with its first channel. */
  std::vector<std::pair<int64_t, Loops::Tile>> tiles_;
};

} // namespace

bool grouping_pays(const SegmentLayout& layout) {
  using enum SegmentReduction;
  double row = double(layout.batch) * layout.width;
  // Only for these does a scatter have more to do than a grouped call. A long
  // sum of float64 must keep NumPy's order.
  bool adds = layout.reduction == Sum || layout.reduction == Mean;
  if ((!adds && layout.winner == Winner::Value) || !is_float(layout.encoding) ||
      layout.encoding == Encoding::Float64 ||
      row * layout.entries < tuning::kGroupedElements ||
      layout.targets > tuning::kGroupedTargets * double(layout.entries)) {
    return false;
  }
  bool has_wide_totals = adds &&
      (layout.reduction == Mean || layout.encoding != Encoding::Float32);
  return has_wide_totals ? layout.width >= tuning::kGroupedWideRow &&
          row * layout.targets * sizeof(double) > tuning::kPrefetchBytes
                         : layout.width >= tuning::kGroupedRow;
}

} // namespace cpu

void ReduceEntries::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::Reducing task(call_of(inputs), allocate_output(outputs[0]));
  cpu::dispatch(stream(), inputs, outputs[0], std::move(task));
  stand_in_for_inputs(outputs, sparse_inputs(inputs));
}

} // namespace mlx_scatter64
