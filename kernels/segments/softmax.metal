// A softmax over grouped entries, or its derivative. A thread owns one column
// of one segment, or of one piece of it.
//
// The last pass has a thread for each segment, which writes the results of its
// tail, and one for each slot of level 1, which writes those of that piece.

#pragma once

#include "kernels/core/batch.metal"
#include "kernels/segments/pieces.metal"
#include "kernels/shared/softmax.h"

/** The arrays, each with where a thread's own column begins in it. */
struct Column {
  const device uint* order;
  uint order_start;
  const device float* values;
  uint value_start;
  const device float* changes;
  uint change_start;
  device float* results;
  uint result_start;
};

/** The first few places of a span. Any past its end repeat the last. */
struct Loaded {
  uint offsets[kBatchSize];
  float values[kBatchSize];
  float changes[kBatchSize];
};

template <typename Rule>
struct Rounds {
  static Loaded load(Column column, Span span, Layout layout) {
    Loaded batch = {};
    SCATTER64_UNROLL
    for (uint i = 0; i < kBatchSize; i++) {
      batch.offsets[i] = metal::min(span.begin + i, span.end - 1u);
    }
    if (has(layout, kTargetOrder)) {
      SCATTER64_UNROLL
      for (uint i = 0; i < kBatchSize; i++) {
        uint entry = column.order[column.order_start + batch.offsets[i]];
        batch.offsets[i] = metal::min(entry, layout.entries - 1u);
      }
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < kBatchSize; i++) {
      uint at = batch.offsets[i] *= layout.width;
      batch.values[i] = column.values[column.value_start + at];
      if (Rule::kHasChanges) {
        batch.changes[i] = column.changes[column.change_start + at];
      }
    }
    return batch;
  }

  template <bool IsFirst>
  static Summary<float>
  after(Summary<float> all, Column column, Span span, Layout layout) {
    for (; span.begin < span.end; span.begin += kBatchSize) {
      Loaded batch = load(column, span, layout);
      SCATTER64_UNROLL
      for (uint i = 0; i < kBatchSize; i++) {
        float value = batch.values[i], change = batch.changes[i];
        if (span.begin + i >= span.end) {
          continue;
        } else if (IsFirst) {
          all = Rule::after_first_round(all, value, change);
        } else {
          all = Rule::after_second_round(
              all, Rule::term(all, value, change), value);
        }
      }
    }
    return all;
  }

  static Summary<float> merged(Summary<float> all, const device uint* words) {
    Summary<float> other = {
        as_type<float>(words[0]),
        as_type<float>(words[1]),
        as_type<float>(words[2])};
    return Rule::merged(all, other);
  }

  /** With `drops`, each result is 0. */
  static void write(
      Summary<float> all,
      bool drops,
      Column column,
      Span span,
      Layout layout) {
    for (; span.begin < span.end; span.begin += kBatchSize) {
      Loaded batch = load(column, span, layout);
      SCATTER64_UNROLL
      for (uint i = 0; i < kBatchSize; i++) {
        float term = Rule::term(all, batch.values[i], batch.changes[i]);
        column.results[column.result_start + batch.offsets[i]] =
            drops ? 0.0f : Rule::result(all, term, batch.values[i]);
      }
    }
  }
};

template <typename Rule>
[[kernel]] void softmax_segments(
    device float* result [[buffer(0)]],
    device uint* scratch [[buffer(1)]],
    const constant LevelParams& params [[buffer(2)]],
    const device uint* offsets [[buffer(3)]],
    const device uint* order [[buffer(4)]],
    const device float* values [[buffer(5)]],
    const device float* changes [[buffer(6)]],
    const constant SegmentLayout& layout [[buffer(7)]],
    const constant UnitParams& units [[buffer(8)]],
    GRID_ARGUMENTS) {
  typedef Rounds<Rule> Own;
  Worker worker = worker_of(units, GRID);
  Column column = {
      order,
      start_of(worker, layout, kTargetOrder),
      values,
      start_of(worker, layout, kSourceRows) + worker.rank,
      changes,
      start_of(worker, layout, kWeights) + worker.rank,
      result,
      worker.item * layout.entries * layout.width + worker.rank};
  if (!worker.exists) {
    return;
  }
  SegmentOffsets starts = {offsets, start_of(worker, layout, kTargetOffsets)};
  // The places to summarize, and those to write.
  Span span = {0u, 0u}, written = {0u, 0u};
  if (params.is_last == 0u) {
    span = piece_of(worker.unit, params.levels + 1u, starts, layout).span;
  } else if (worker.unit < layout.targets) {
    span = span_of(worker.unit, starts, layout);
    written = tail_of(span, params.levels);
  } else {
    // It also clears the dropped entries among the places of its slot.
    uint slot = worker.unit - layout.targets, first = slot * kPieceSize;
    uint end = metal::min(first + kPieceSize, layout.entries);
    Span before = {first, metal::min(end, offset_of(0u, starts))};
    Span after = {metal::max(first, offset_of(layout.targets, starts)), end};
    Own::write(Rule::start(), true, column, before, layout);
    Own::write(Rule::start(), true, column, after, layout);
    Piece piece = piece_of(slot, 1u, starts, layout);
    if (piece.span.end > 0u && params.levels > 0u) {
      span = span_of(piece.segment, starts, layout);
      written = piece.span;
    }
  }

  Span tail = tail_of(span, params.levels);
  Summary<float> all =
      Own::template after<true>(Rule::start(), column, tail, layout);
  all = Own::template after<false>(
      Rule::between_rounds(all), column, tail, layout);
  Slots slots = slots_for(worker, kSummaryWords, units, params);
  all = with_pieces<Own>(all, span, scratch, slots, params);
  if (params.is_last != 0u) {
    return Own::write(Rule::completed(all), false, column, written, layout);
  }
  scratch += word_of(slots, params.levels + 1u, worker.unit, params);
  scratch[0] = as_type<uint>(all.center);
  scratch[1] = as_type<uint>(all.weight);
  scratch[2] = as_type<uint>(all.excess);
}
