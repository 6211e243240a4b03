// Reduces the entries of each segment, with no atomics. A thread owns N
// adjacent columns of one head of one segment, or of one piece of it.

#pragma once

#include "kernels/segments/pieces.metal"
#include "kernels/segments/totals.metal"

/** An array, and where a thread's own item, head or column begins in it. */
struct Input {
  const device uchar* data;
  uint start;
};

struct Inputs {
  Input order;
  Input ids;
  Input rows;
  Input weights;
  Input source_gate;
  Input gate_weights;
};

inline uint word_at(Input words, uint number) {
  return reinterpret_cast<const device uint*>(words.data)[words.start + number];
}

// A *form* says which arrays a call has. A float32 sum has a loop for each. Any
// other reduction has one loop, which reads an absent array's first word and
// ignores it. A branch in the loop would cost more, in registers above all.
enum : uint { kHasOrder = 1, kHasWeights = 2, kHasIds = 4, kHasWideIds = 8 };
enum : uint { kAnyForm = 16 };

inline bool has_flag(Layout layout, uint flag) {
  // The sizes of the ids, 4 and 8, are their flags.
  return flag >= kHasIds
      ? layout.element_bytes[kSourceIds] == flag
      : has(layout, flag == kHasOrder ? kTargetOrder : kWeights);
}

template <uint Form>
inline uint entry_at(uint place, Input order, Layout layout) {
  bool is_ordered =
      Form == kAnyForm ? has(layout, kTargetOrder) : (Form & kHasOrder) != 0u;
  uint entry = word_at(order, place * uint(is_ordered));
  return is_ordered ? metal::min(entry, layout.entries - 1u) : place;
}

template <uint Form>
inline uint source_of(uint entry, Input ids, Layout layout) {
  if constexpr (Form == kAnyForm) {
    uint words = layout.element_bytes[kSourceIds] / 4u;
    Input own = {ids.data, (ids.start + entry) * words};
    uint low = word_at(own, 0u), high = word_at(own, words / 2u);
    return words == 0u ? entry : words == 2u && high != 0u ? ~0u : low;
  } else if constexpr ((Form & kHasWideIds) != 0u) {
    return wide_id(ids.data, ids.start + entry);
  } else {
    return (Form & kHasIds) != 0u ? word_at(ids, entry) : entry;
  }
}

template <typename Value, typename Stored>
inline Value weight_of(uint entry, Input weights, bool exist, Layout layout) {
  uint at = (weights.start + entry * layout.heads) * uint(exist);
  Value weight =
      load_values<Value, Stored, 1>(weights.data, at, layout).items[0];
  return exist ? weight : Value(1);
}

template <typename Reduce, uint N>
struct Columns {
  typedef typename Reduce::Value Value;
  typedef Batch<typename Reduce::Total, N> Totals;
  typedef Batch<Value, N> Row;

  static Totals merged(Totals totals, const device uint* words) {
    SCATTER64_UNROLL
    for (uint c = 0; c < N; c++) {
      typename Reduce::Total other;
      SCATTER64_UNROLL
      for (uint word = 0; word < Reduce::kWords; word++) {
        other.items[word] = words[c * Reduce::kWords + word];
      }
      totals.items[c] = Reduce::merged(totals.items[c], other);
    }
    return totals;
  }

  /** Takes in K places, whose loads are all in flight together. */
  template <typename Stored, uint Form, uint K>
  static Totals
  with_places(Totals totals, uint first, Row best, Inputs in, Layout layout) {
    bool has_weights =
        Form == kAnyForm ? has(layout, kWeights) : (Form & kHasWeights) != 0u;
    uint entries[K], sources[K];
    Value weights[K];
    Row rows[K];
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      entries[i] = entry_at<Form>(first + i, in.order, layout);
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      sources[i] = source_of<Form>(entries[i], in.ids, layout);
      weights[i] =
          weight_of<Value, Stored>(entries[i], in.weights, has_weights, layout);
    }
    bool may_drop = Form >= kHasIds;
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      uint row =
          may_drop ? metal::min(sources[i], layout.sources - 1u) : sources[i];
      rows[i] = load_values<Value, Stored, N>(
          in.rows.data, in.rows.start + row * layout.source_pitch, layout);
      if constexpr (Reduce::kIsGated) {
        float factor = weight_of<float, uint>(
            entries[i], in.gate_weights, has(layout, kGateWeights), layout);
        Row gate = load_values<float, uint, N>(
            in.source_gate.data,
            in.source_gate.start + row * layout.width,
            layout);
        SCATTER64_UNROLL
        for (uint c = 0; c < N; c++) {
          bool is_open =
              passes_gate(gate.items[c], factor, best.items[c], layout);
          rows[i].items[c] = is_open ? rows[i].items[c] * weights[i] : 0.0f;
        }
        weights[i] = 1;
      }
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      bool is_kept = !may_drop || sources[i] < layout.sources;
      SCATTER64_UNROLL
      for (uint c = 0; c < N; c++) {
        auto all = Reduce::with_entry(
            totals.items[c], rows[i].items[c], weights[i], entries[i], layout);
        SCATTER64_UNROLL
        for (uint word = 0; word < Reduce::kWords; word++) {
          totals.items[c].items[word] =
              is_kept ? all.items[word] : totals.items[c].items[word];
        }
      }
    }
    return totals;
  }

  template <typename Stored, uint Form>
  static Totals in_form(Span span, Row best, Inputs in, Layout layout) {
    Totals totals;
    SCATTER64_UNROLL
    for (uint c = 0; c < N; c++) {
      totals.items[c] = Reduce::start();
    }
    // As many places as there are registers for.
    enum : uint {
      kPlaces = Form < kHasIds                     ? 4
          : Form < kAnyForm || Reduce::kBytes == 2 ? 2
                                                   : 1
    };
    if constexpr (kPlaces > 1) {
      uint rest = span.end - (span.end - span.begin) % kPlaces;
      for (uint first = span.begin; first < rest; first += kPlaces) {
        totals =
            with_places<Stored, Form, kPlaces>(totals, first, best, in, layout);
      }
      span.begin = rest;
    }
    for (; span.begin < span.end; span.begin++) {
      totals =
          with_places<Stored, Form, 1>(totals, span.begin, best, in, layout);
    }
    return totals;
  }

  /** `Known` has the flags of the call's form that are below `Next`. */
  template <uint Known, uint Next>
  static Totals in_own_form(Span span, Row best, Inputs in, Layout layout) {
    if constexpr (Next == kAnyForm || (Known & kHasIds) != 0u) {
      return in_form<uint, Known>(span, best, in, layout);
    } else if (has_flag(layout, Next)) {
      return in_own_form<Known | Next, 2u * Next>(span, best, in, layout);
    } else {
      return in_own_form<Known, 2u * Next>(span, best, in, layout);
    }
  }

  static uint bytes(Layout layout) {
    return Reduce::kBytes > 0u ? uint(Reduce::kBytes) : element_bytes(layout);
  }

  static Totals total_of(Span span, Row best, Inputs in, Layout layout) {
    if constexpr (Reduce::kBytes == 4u && !Reduce::kIsGated) {
      return in_own_form<0u, kHasOrder>(span, best, in, layout);
    } else {
      if constexpr (sizeof(Value) == 8) {
        if (bytes(layout) == 8u) {
          return in_form<ulong, kAnyForm>(span, best, in, layout);
        } else if (bytes(layout) == 1u) {
          return in_form<uchar, kAnyForm>(span, best, in, layout);
        }
      }
      if (bytes(layout) == 2u) {
        return in_form<ushort, kAnyForm>(span, best, in, layout);
      }
      return in_form<uint, kAnyForm>(span, best, in, layout);
    }
  }
};

template <typename Reduce, uint N>
[[kernel]] void reduce_segments(
    device uchar* result [[buffer(0)]],
    device uint* scratch [[buffer(1)]],
    const constant LevelParams& params [[buffer(2)]],
    const device uint* offsets [[buffer(3)]],
    const device uchar* order [[buffer(4)]],
    const device uchar* ids [[buffer(5)]],
    const device uchar* rows [[buffer(6)]],
    const device uchar* weights [[buffer(7)]],
    const device uchar* target_gate [[buffer(8)]],
    const device uchar* source_gate [[buffer(9)]],
    const device uchar* gate_weights [[buffer(10)]],
    const constant SegmentLayout& layout [[buffer(11)]],
    const constant UnitParams& units [[buffer(12)]],
    GRID_ARGUMENTS) {
  typedef Columns<Reduce, N> Own;
  Worker worker = worker_of(units, GRID);
  // A head's last thread moves back to have N columns, and stores only its own.
  uint head = quotient(worker.rank, units.by_head_threads);
  uint channel = (worker.rank - head * units.by_head_threads.divisor) * N;
  uint skipped = metal::max(channel + N, layout.channels) - layout.channels;
  uint column = head * layout.channels + channel - skipped;
  Inputs in = {
      {order, start_of(worker, layout, kTargetOrder)},
      {ids, start_of(worker, layout, kSourceIds)},
      {rows, start_of(worker, layout, kSourceRows) + column},
      {weights, start_of(worker, layout, kWeights) + head},
      {source_gate, start_of(worker, layout, kSourceGate) + column},
      {gate_weights, start_of(worker, layout, kGateWeights) + head}};
  if (!worker.exists) {
    return;
  }
  SegmentOffsets starts = {offsets, start_of(worker, layout, kTargetOffsets)};
  Piece piece = {worker.unit, {0u, 0u}};
  if (params.is_last != 0u) {
    piece.span = span_of(worker.unit, starts, layout);
  } else {
    piece = piece_of(worker.unit, params.levels + 1u, starts, layout);
  }
  typename Own::Row best = {};
  if constexpr (Reduce::kIsGated) {
    best = load_values<float, uint, N>(
        target_gate,
        start_of(worker, layout, kTargetGate) + column +
            piece.segment * layout.width,
        layout);
  }

  Span tail = tail_of(piece.span, params.levels);
  auto totals = Own::total_of(tail, best, in, layout);
  Slots slots = slots_for(worker, N * Reduce::kWords, units, params);
  totals = with_pieces<Own>(totals, piece.span, scratch, slots, params);

  if (params.is_last == 0u) {
    uint at = word_of(slots, params.levels + 1u, worker.unit, params);
    SCATTER64_UNROLL
    for (uint i = 0; i < N * Reduce::kWords; i++) {
      scratch[at + i] =
          totals.items[i / Reduce::kWords].items[i % Reduce::kWords];
    }
    return;
  }
  uint at =
      (worker.item * layout.targets + worker.unit) * layout.width + column;
  // A skipped column goes to the first of its own, which is then overwritten.
  SCATTER64_UNROLL
  for (uint c = 0; c < N; c++) {
    store_element(
        result,
        at + (c + 1u == N ? c : metal::max(c, skipped)),
        Reduce::kBytes > 0u ? uint(Reduce::kBytes) : uint(layout.result_bytes),
        Reduce::result(totals.items[c], layout));
  }
}
