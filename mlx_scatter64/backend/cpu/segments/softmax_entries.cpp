// Evaluates SoftmaxEntries, by the rules of kernels/shared/softmax.h.

#include "kernels/shared/softmax.h"
#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/segments/entries.h"
#include "mlx_scatter64/backend/cpu/segments/lanes.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// The summaries of adjacent columns, laid out for a loop over them to vectorise.
template <int64_t size>
struct Summaries {
  Summary get(int64_t i) const {
    return {centers[i], weights[i], excesses[i]};
  }

  /** Replaces each summary by `change(summary, column)`. */
  SCATTER64_INLINE void update(auto change) {
#pragma GCC unroll 1
    for (int64_t i = 0; i < size; ++i) {
      auto [center, weight, excess] = change(get(i), i);
      centers[i] = center;
      weights[i] = weight;
      excesses[i] = excess;
    }
  }

  float centers[size] = {};
  float weights[size] = {};
  float excesses[size] = {};
};

// `size` adjacent columns of one item of the batch.
template <typename Rule, int64_t size>
struct Columns {
  Columns(const EntryArrays& all, int64_t item, int64_t first, float* results)
      : call(all.item(item)),
        values(call.data<float>(kSourceRows) + first),
        changes(Rule::kHasChanges ? call.data<float>(kWeights) + first : values),
        out(results + item * call.entries * call.width + first) {}

  /** Calls `visit(values, changes, results)` for each place. */
  SCATTER64_INLINE void for_each(Span places, bool is_first, auto visit) const {
    for (auto place = places.begin; place < places.end; ++place) {
      if (is_first && place + tuning::kEntriesAhead < call.entries) {
        auto later = call.entry(place + tuning::kEntriesAhead) * width();
        prefetch<float, false>(values, later);
        prefetch<float, false>(changes, later);
        prefetch<float, true>(out, later);
      }
      auto at = call.entry(place) * width();
      visit(values + at, changes + at, out + at);
    }
  }

  SCATTER64_INLINE Summaries<size> summarize_window(Span places) const {
    Summaries<size> all;
    all.update([](Summary, int64_t) { return Rule::start(); });
    for_each(places, true, [&](auto* x, auto* y, auto*) SCATTER64_INLINE_LAMBDA {
      all.update([=](Summary own, int64_t i) {
        return Rule::after_first_round(own, x[i], y[i]);
      });
    });
    all.update([](Summary own, int64_t) { return Rule::between_rounds(own); });
    for_each(places, false, [&](auto* x, auto* y, auto*) SCATTER64_INLINE_LAMBDA {
      all.update([=](Summary own, int64_t i) {
        return Rule::after_second_round(own, x[i], y[i]);
      });
    });
    return all;
  }

  SCATTER64_INLINE static void merge(Summaries<size>& a, const Summaries<size> b) {
    a.update([&](Summary own, int64_t i) { return Rule::merged(own, b.get(i)); });
  }

  SCATTER64_INLINE Summaries<size> summarize(Span places) const {
    Summaries<size> all;
    for (auto at = places.begin; at < places.end; at += tuning::kWindow) {
      auto own =
          summarize_window({at, std::min(at + tuning::kWindow, places.end)});
      at == places.begin ? void(all = own) : merge(all, own);
    }
    return all;
  }

  SCATTER64_INLINE void write(Span places, Summaries<size> all) const {
    all.update([](Summary own, int64_t) { return Rule::completed(own); });
    for_each(places, false, [&](auto* x, auto* y, auto* to) SCATTER64_INLINE_LAMBDA {
      float results[size];
#pragma GCC unroll 1
      for (int64_t i = 0; i < size; ++i) {
        results[i] = Rule::result(all.get(i), x[i], y[i]);
      }
      std::memcpy(to, results, sizeof(results));
    });
  }

  int64_t width() const {
    return call.width;
  }

  EntryArrays call;
  const float* values;
  const float* changes;
  float* out;
};

template <typename Rule, int64_t size>
void run_softmax(const EntryArrays& call, float* out) {
  using Tile = Columns<Rule, size>;
  // The last tile may overlap the one before, which stores the same results.
  int64_t tiles = (call.width + size - 1) / size;
  auto for_tiles = [&](int64_t item, auto visit) {
    for (int64_t n = 0; n < tiles; ++n) {
      Tile tile(call, item, std::min(n * size, call.width - size), out);
      with_lanes<size>([=] { visit(tile, n); });
    }
  };
  auto parts = for_each_share(call, [&](int64_t item, Span segments) {
    // A few segments at a time, so that their rows stay in the cache.
    for (auto top = segments.begin; top < segments.end; top += tuning::kGroup) {
      auto end = std::min(top + tuning::kGroup, segments.end);
      for_tiles(item, [=](const Tile& tile, int64_t) SCATTER64_INLINE_LAMBDA {
        for (auto segment = top; segment < end; ++segment) {
          auto places = tile.call.places(segment);
          if (places.size() > 0 && places.size() <= tuning::kSharedSegment) {
            tile.write(places, tile.summarize(places));
          }
        }
      });
    }
  });

  std::vector<Summaries<size>> all(parts.size() * tiles);
  for_each_part(call, parts, [&](int64_t part) {
    for_tiles(parts[part].item, [&](const Tile& tile, int64_t n) SCATTER64_INLINE_LAMBDA {
      all[part * tiles + n] = tile.summarize(parts[part].places);
    });
  });
  for (size_t part = 0; part < parts.size(); part = parts[part].siblings.end) {
    merge_in_pairs(parts[part].siblings, [&](int64_t a, int64_t b) {
      for (int64_t n = 0; n < tiles; ++n) {
        Tile::merge(all[a * tiles + n], all[b * tiles + n]);
      }
    });
  }
  for_each_part(call, parts, [&](int64_t part) {
    auto& [item, segment, places, siblings] = parts[part];
    auto* totals = &all[siblings.begin * tiles];
    for_tiles(item, [=, places = places](const Tile& tile, int64_t n) SCATTER64_INLINE_LAMBDA {
      tile.write(places, totals[n]);
    });
  });
}

void clear_dropped(const EntryArrays& call, float* out) {
  for (int64_t item = 0; item < call.batch; ++item) {
    auto own = call.item(item);
    auto* first = out + item * own.entries * own.width;
    for (Span dropped :
         {Span{0, own.offset(0)}, Span{own.offset(own.targets), own.entries}}) {
      parallel_each(dropped.size(), own.steps_each(), [&](int64_t i) {
        int64_t entry = own.entry(dropped.begin + i);
        std::fill_n(first + entry * own.width, own.width, 0.f);
      });
    }
  }
}

template <typename Rule>
auto loop_for(int64_t width) {
  return !kHasVectors || width < 4 ? run_softmax<Rule, 1>
      : width < 8                  ? run_softmax<Rule, 4>
                                   : run_softmax<Rule, 8>;
}

} // namespace
} // namespace cpu

void SoftmaxEntries::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::EntryArrays call(call_of(inputs));
  auto* out = allocate_output<float>(outputs[0]);
  auto loop = call.starts[kWeights] ? cpu::loop_for<SoftmaxChange>(call.width)
                                    : cpu::loop_for<Softmax>(call.width);
  cpu::dispatch(stream(), inputs, outputs[0], [=] {
    cpu::clear_dropped(call, out);
    loop(call, out);
  });
}

} // namespace mlx_scatter64
