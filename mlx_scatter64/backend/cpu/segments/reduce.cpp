// Evaluates ReduceEntries.
//
// A thread looks up the entries of a few segments, a *window*. It then goes
// through the window once for each *tile* of columns, whose totals fit in
// registers. A segment that is longer than a window is cut up from its own
// start, so its bits depend on nothing outside it, nor on the threads.

#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/segments/entries.h"
#include "mlx_scatter64/backend/cpu/segments/totals.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

using tuning::kEntriesAhead;
using tuning::kWindow;

struct Window {
  /** Looks up places whose `ends` are set, and leaves out those it drops. */
  void look_up(const EntryArrays& call, Span places) {
    // The entries past the last are only prefetched.
    int64_t count =
        std::min<int64_t>(places.end + kEntriesAhead, call.entries) -
        places.begin;
    uint32_t greatest = 0;
    auto loop = [&](auto entry_at, auto* ids) {
      for (int64_t i = 0; i < count; ++i) {
        auto entry = entries[i] = entry_at(places.begin + i);
        if constexpr (std::is_void_v<std::remove_pointer_t<decltype(ids)>>) {
          sources[i] = entry;
        } else {
          sources[i] = std::min<uint64_t>(ids[entry], UINT32_MAX);
        }
        greatest = std::max(greatest, sources[i]);
      }
    };
    auto with_order = [&](auto entry_at) {
      auto bytes = call.element_bytes[kSourceIds];
      bytes == 8       ? loop(entry_at, call.data<uint64_t>(kSourceIds))
          : bytes == 4 ? loop(entry_at, call.data<uint32_t>(kSourceIds))
                       : loop(entry_at, (void*)nullptr);
    };
    with_any_vectors([&, last = call.entries - 1] {
      if (auto* order = call.data<uint32_t>(kTargetOrder)) {
        with_order([=](int64_t place) { return std::min(order[place], last); });
      } else {
        with_order([](int64_t place) { return uint32_t(place); });
      }
    });
    if (greatest >= call.sources) {
      leave_out_dropped(call.sources);
    }
  }

  void leave_out_dropped(uint32_t limit) {
    uint32_t kept = 0, i = 0;
    for (auto& end : std::span(ends, segments.size())) {
      for (; i < end; ++i) {
        entries[kept] = entries[i];
        sources[kept] = sources[i];
        kept += sources[i] < limit;
      }
      end = kept;
    }
  }

  int64_t count(int64_t n) const {
    return ends[n] - (n > 0 ? ends[n - 1] : 0);
  }

  Span segments;
  /** Where each segment's entries end in the other two. */
  uint32_t ends[kWindow];
  uint32_t entries[kWindow + kEntriesAhead] = {};
  uint32_t sources[kWindow + kEntriesAhead] = {};
};

template <typename Reduce>
constexpr bool kIsGated = requires { requires Reduce::kIsGated; };

template <typename Reduce>
constexpr bool kIsFinal = requires { requires Reduce::kIsFinal; };

// Stores the totals of `size` columns of one head, for each segment of a window.
template <typename Reduce, int64_t size>
void reduce_tile(
    const EntryArrays& call,
    const Window& window,
    int64_t head,
    int64_t column,
    void* to) {
  using T = typename Reduce::Element;
  using Total = typename Reduce::Total;
  constexpr int64_t kLanes = std::min(size, Reduce::kLanes);
  constexpr int64_t kVectors = size / kLanes;
  static const T kOne = T(1);
  auto weights_of = [&](SegmentInput input) {
    auto* weights = call.data<T>(input);
    return std::pair<const T*, int64_t>(
        weights ? weights + head : &kOne, weights ? call.heads : 0);
  };
  auto columns_of = [&](SegmentInput input) {
    return call.starts[input] ? call.data<T>(input) + column : nullptr;
  };
  with_lanes<kLanes>([&window,
                      reduce = Reduce(call),
                      rows = columns_of(kSourceRows),
                      weights = weights_of(kWeights),
                      source_gate = columns_of(kSourceGate),
                      target_gate = columns_of(kTargetGate),
                      gate_weights = weights_of(kGateWeights),
                      is_transposed = call.is_transposed,
                      pitch = int64_t{call.source_pitch},
                      width = int64_t{call.width},
                      out = static_cast<Total*>(to) + column] {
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
        int64_t later = window.sources[i + kEntriesAhead];
        prefetch_adjacent<T, false>(rows, later * pitch, size);
        prefetch<T, false>(rows, later * pitch + size - 1);
        prefetch<T, false>(
            weights.first, window.entries[i + kEntriesAhead] * weights.second);
        int64_t entry = window.entries[i], source = window.sources[i];
        Single<T> weight(weights.first[entry * weights.second]);
        SCATTER64_UNROLL
        for (int64_t k = 0; k < kVectors; ++k) {
          auto x = load_lanes<kLanes>(rows + source * pitch + k * kLanes);
          if constexpr (kIsGated<Reduce>) {
            prefetch<T, false>(source_gate, later * width + k * kLanes);
            totals[k] += gated(
                x * weight,
                load_lanes<kLanes>(source_gate + source * width + k * kLanes),
                gate_weights.first[entry * gate_weights.second],
                load_lanes<kLanes>(
                    target_gate + (first + n) * width + k * kLanes),
                is_transposed);
          } else {
            totals[k] =
                reduce.template with_entry<kLanes>(totals[k], x, weight);
          }
        }
      }
      SCATTER64_UNROLL
      for (int64_t k = 0; k < kVectors; ++k) {
        auto total = totals[k];
        std::memcpy(out + n * width + k * kLanes, &total, sizeof(total));
      }
    }
  });
}

// Stores the results of a row of totals.
template <typename Reduce>
SCATTER64_INLINE void finish_row(
    const Reduce reduce,
    const typename Reduce::Total* totals,
    int64_t count,
    typename Reduce::Element* out,
    int64_t width,
    auto lanes) {
  for_each_chunk<lanes>(width, [&](int64_t first, auto size) SCATTER64_INLINE_LAMBDA {
    store_lanes<size>(out + first, [&](int64_t i) {
      return reduce.result(totals[first + i], count);
    });
  });
}

// What depends on the dtype and the reduction.
struct Loops {
  using Tile = void (*)(const EntryArrays&, const Window&, int64_t, int64_t, void*);

  /** With their sizes, from the widest. */
  std::vector<std::pair<int64_t, Tile>> tiles;
  /** Merges one row of totals into another. */
  void (*merge)(void* into, const void* from, int64_t width);
  /** Stores the results of `rows` rows of totals, which have those counts. */
  void (*finish)(
      const EntryArrays&,
      const void* totals,
      std::span<const int64_t> counts,
      void* out);
  int64_t total_bytes;
  bool is_final;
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
             std::span<const int64_t> counts,
             void* out) {
            auto loop = [=, reduce = Reduce(call), width = int64_t{call.width}](
                            auto lanes) {
              for (size_t n = 0; n < counts.size(); ++n) {
                finish_row(
                    reduce,
                    static_cast<const Total*>(totals) + n * width,
                    counts[n],
                    static_cast<typename Reduce::Element*>(out) + n * width,
                    width,
                    lanes);
              }
            };
            if constexpr (Reduce::kLanes > 1) {
              if (kHasVectors) {
                return with_vectors([=] { loop(Constant<int64_t{8}>{}); });
              }
            }
            loop(Constant<int64_t{1}>{});
          },
      .total_bytes = sizeof(Total),
      .is_final = kIsFinal<Reduce>};
  if (kHasVectors || Reduce::kLanes == 1) {
    loops.tiles = {{sizes, reduce_tile<Reduce, sizes>}...};
  }
  loops.tiles.push_back({1, reduce_tile<Reduce, 1>});
  return loops;
}

template <typename T>
Loops float_loops(const SegmentLayout& call) {
  constexpr int64_t kLanes = kVectorBytes / sizeof(Single<T>);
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
    return loops_of<FloatSum<T, double>, 32, 16, 8, 4>();
  }
}

template <typename T>
Loops integer_loops(const SegmentLayout& call) {
  return call.reduction == SegmentReduction::Sum ? loops_of<IntegerSum<T>, 8>()
      : call.reduction == SegmentReduction::Mean
      ? loops_of<IntegerAverage<T>, 4>()
      : loops_of<IntegerExtremum<T>, 8>();
}

Loops loops_for(const SegmentLayout& call) {
  if (is_float(call.encoding)) {
    Loops loops;
    with_float_type(
        call.encoding, [&]<typename T>(T*) { loops = float_loops<T>(call); });
    return loops;
  }
  auto bytes = call.element_bytes[kSourceRows];
  return bytes == 1 ? integer_loops<uint8_t>(call)
      : bytes == 2  ? integer_loops<uint16_t>(call)
      : bytes == 4  ? integer_loops<uint32_t>(call)
                    : integer_loops<uint64_t>(call);
}

class Reducing {
 public:
  Reducing(const EntryArrays& call, std::byte* out)
      : call_(call),
        loops_(loops_for(call)),
        row_bytes_(call.width * loops_.total_bytes),
        out_(out) {
    // The last tile may overlap the one before, which stores the same totals.
    for (int64_t first = 0, count = call.channels; first < count;) {
      auto tile = std::ranges::find_if(
          loops_.tiles, [&](auto& each) { return each.first <= count - first; });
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
    auto totals = [&](int64_t n) { return scratch.data() + 2 * n * row_bytes_; };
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
      loops_.finish(call_, totals(n), {&counts[n], 1}, out);
    }
  }

 private:
  std::byte* row_of(int64_t item, int64_t segment) const {
    return out_ +
        (item * call_.targets + segment) * call_.width *
        call_.element_bytes[kSourceRows];
  }

  void reduce_window(const EntryArrays& own, const Window& window, void* totals)
      const {
    for (int64_t head = 0; head < own.heads; ++head) {
      for (auto [channel, tile] : tiles_) {
        tile(own, window, head, head * own.channels + channel, totals);
      }
    }
  }

  // Returns the entries that it kept. `totals` has room for two rows.
  int64_t reduce_long(
      const EntryArrays& own,
      int64_t segment,
      Span places,
      std::byte* totals) const {
    Window window{{segment, segment + 1}};
    int64_t count = 0;
    for (auto at = places.begin; at < places.end; at += kWindow) {
      window.ends[0] = std::min(places.end - at, kWindow);
      window.look_up(own, {at, at + window.ends[0]});
      count += window.count(0);
      reduce_window(own, window, totals + (at > places.begin) * row_bytes_);
      if (at > places.begin) {
        loops_.merge(totals, totals + row_bytes_, own.width);
      }
    }
    return count;
  }

  void reduce_share(int64_t item, Span segments) const {
    auto own = call_.item(item);
    auto most = std::clamp<int64_t>(
        tuning::kWindowTotalBytes / row_bytes_, 2, kWindow);
    auto totals = std::make_unique_for_overwrite<std::byte[]>(
        std::min(most, segments.size() + 1) * row_bytes_);
    most = loops_.is_final ? kWindow : most;
    Window window;
    int64_t counts[kWindow];
    for (auto next = segments.begin; next < segments.end;) {
      auto first = next;
      auto places = own.places(first);
      auto* out = row_of(item, first);
      if (places.size() > kWindow) {
        if (++next; places.size() <= tuning::kSharedSegment) {
          counts[0] = reduce_long(own, first, places, totals.get());
          loops_.finish(own, totals.get(), {counts, 1}, out);
        }
        continue;
      }
      for (auto last = std::min(first + most, segments.end); next < last; ++next) {
        auto end = std::max(own.offset(next + 1), places.end);
        if (end - places.begin > kWindow) {
          break;
        }
        window.ends[next - first] = (places.end = end) - places.begin;
      }
      window.segments = {first, next};
      window.look_up(own, places);
      reduce_window(own, window, loops_.is_final ? out : totals.get());
      if (!loops_.is_final) {
        for (int64_t n = 0; n < next - first; ++n) {
          counts[n] = window.count(n);
        }
        loops_.finish(own, totals.get(), {counts, size_t(next - first)}, out);
      }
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
  double row = double(layout.batch) * layout.width;
  bool adds = layout.reduction == SegmentReduction::Sum ||
      layout.reduction == SegmentReduction::Mean;
  // A long sum of float64 must keep NumPy's order.
  return adds && is_float(layout.encoding) &&
      layout.encoding != Encoding::Float64 &&
      layout.width >= tuning::kGroupedRow &&
      row * layout.entries >= tuning::kGroupedElements &&
      layout.targets <= tuning::kGroupedTargets * double(layout.entries);
}

} // namespace cpu

void ReduceEntries::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::Reducing task(call_of(inputs), allocate_output(outputs[0]));
  cpu::dispatch(stream(), inputs, outputs[0], std::move(task));
}

} // namespace mlx_scatter64
