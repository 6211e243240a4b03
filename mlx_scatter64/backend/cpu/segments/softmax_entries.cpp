// Evaluates SoftmaxEntries, by the rules of kernels/shared/softmax.h.

#include "kernels/shared/softmax.h"
#include "mlx_scatter64/backend/cpu/segments/lanes.h"
#include "mlx_scatter64/backend/cpu/segments/window.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// `size` adjacent columns of one item of the batch.
template <template <typename> class RuleFor, int64_t size>
class Columns {
 public:
  using F = Lanes<float, size>;
  using Rule = RuleFor<F>;
  using All = Summary<F>;

  Columns(const EntryArrays& call, int64_t column, float* results)
      : call_(call),
        given_(call.data<float>(kSourceRows) + column),
        changes_(
            Rule::kHasChanges ? call.data<float>(kWeights) + column : given_),
        out_(results + column) {}

  SCATTER64_INLINE All summarize(Span places) {
    All all = Rule::start();
    for (auto at = places.begin; at < places.end; at += kWindow) {
      auto count = load({at, std::min(at + kWindow, places.end)});
      All own = Rule::start();
      for (int64_t i = 0; i < count; ++i) {
        own = Rule::after_first_round(own, values_[i], terms_[i]);
      }
      make_terms(own = Rule::between_rounds(own), count);
      for (int64_t i = 0; i < count; ++i) {
        own = Rule::after_second_round(own, terms_[i], values_[i]);
      }
      all = at == places.begin ? own : Rule::merged(all, own);
    }
    return all;
  }

  /** With `has_terms`, it follows summarize() of the same places. */
  SCATTER64_INLINE void write(Span places, All all, bool has_terms) {
    all = Rule::completed(all);
    for (auto at = places.begin; at < places.end; at += kWindow) {
      auto count = std::min(kWindow, places.end - at);
      if (!has_terms || places.size() > kWindow) {
        make_terms(all, load({at, at + count}));
      }
      for (int64_t i = 0; i < count; ++i) {
        store_lanes<size>(
            out_ + offsets_[i], Rule::result(all, terms_[i], values_[i]));
      }
    }
  }

 private:
  SCATTER64_INLINE int64_t load(Span places) {
    int64_t width = call_.width, last = call_.entries - 1;
    for (int64_t i = 0; i < places.size(); ++i) {
      auto later =
          width * call_.entry(std::min(places.begin + i + kEntriesAhead, last));
      prefetch<float, false>(given_, later);
      prefetch<float, false>(changes_, later);
      prefetch<float, true>(out_, later);
      auto at = offsets_[i] = call_.entry(places.begin + i) * width;
      values_[i] = load_lanes<size>(given_ + at);
      terms_[i] = load_lanes<size>(changes_ + at);
    }
    return places.size();
  }

  // With one column, this loop vectorises by itself.
  SCATTER64_INLINE void make_terms(const All all, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      terms_[i] = Rule::term(all, values_[i], terms_[i]);
    }
  }

  const EntryArrays& call_;
  const float* given_;
  const float* changes_;
  float* out_;
  // For the places of one window. The terms take the place of the changes.
  int64_t offsets_[kWindow];
  F values_[kWindow];
  F terms_[kWindow];
};

template <template <typename> class RuleFor, int64_t size>
void run_softmax(const EntryArrays& call, float* out) {
  using Tile = Columns<RuleFor, size>;
  // The last tile may overlap the one before, which stores the same results.
  int64_t tiles = (call.width + size - 1) / size;
  auto for_tiles = [&](int64_t item, auto visit) {
    auto own = call.item(item);
    auto loop = [&, visit] {
      for (int64_t n = 0; n < tiles; ++n) {
        Tile tile(
            own,
            std::min(n * size, call.width - size),
            out + item * call.entries * call.width);
        visit(own, tile, n);
      }
    };
    size > 1 ? with_vectors(loop) : with_any_vectors(loop);
  };
  auto parts = for_each_share(call, [&](int64_t item, Span segments) {
    // A few segments at a time, so that their rows stay in the cache.
    for (auto top = segments.begin; top < segments.end; top += tuning::kGroup) {
      auto end = std::min(top + tuning::kGroup, segments.end);
      for_tiles(
          item, [=](auto& own, Tile& tile, int64_t) SCATTER64_INLINE_LAMBDA {
            for (auto segment = top; segment < end; ++segment) {
              if (auto places = own.places(segment);
                  places.size() <= tuning::kSharedSegment) {
                tile.write(places, tile.summarize(places), true);
              }
            }
          });
    }
  });

  // As floats, since only the loops above know how vectors must be aligned.
  using Stored = std::array<float, 3 * size>;
  using All = typename Tile::All;
  std::vector<Stored> all(parts.size() * tiles);
  for_each_part(call, parts, [&](int64_t part) {
    for_tiles(
        parts[part].item,
        [&](auto&, Tile& tile, int64_t n) SCATTER64_INLINE_LAMBDA {
          all[part * tiles + n] =
              std::bit_cast<Stored>(tile.summarize(parts[part].places));
        });
  });
  for (size_t part = 0; part < parts.size(); part = parts[part].siblings.end) {
    merge_in_pairs(parts[part].siblings, [&](int64_t a, int64_t b) {
      for (int64_t n = 0; n < tiles; ++n) {
        all[a * tiles + n] = std::bit_cast<Stored>(Tile::Rule::merged(
            std::bit_cast<All>(all[a * tiles + n]),
            std::bit_cast<All>(all[b * tiles + n])));
      }
    });
  }
  for_each_part(call, parts, [&](int64_t part) {
    auto* totals = &all[parts[part].siblings.begin * tiles];
    for_tiles(
        parts[part].item,
        [&](auto&, Tile& tile, int64_t n) SCATTER64_INLINE_LAMBDA {
          tile.write(parts[part].places, std::bit_cast<All>(totals[n]), false);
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

template <template <typename> class Rule>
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
