// A softmax over grouped entries, or its derivative. A thread owns one column of
// one segment, or of one piece of it.
//
// The last pass has a thread for each segment, which writes the results of its
// tail, and one for each slot of level 1, which writes those of that piece.

#pragma once

#include "kernels/segments/pieces.metal"
#include "kernels/shared/softmax.h"

template <typename Rule>
struct Column {
  const constant SegmentLayout* layout;
  const device uint* order;
  // These begin at the thread's own column.
  const device float* values;
  const device float* changes;
  device float* results;
};

template <typename Rule>
inline ulong offset_at(Column<Rule> column, uint place) {
  if (column.layout->element_bytes[kTargetOrder] != 0u) {
    place = metal::min(column.order[place], column.layout->entries - 1u);
  }
  return ulong(place) * column.layout->width;
}

template <typename Rule>
inline float change_at(Column<Rule> column, ulong at) {
  return Rule::kHasChanges ? column.changes[at] : 0.0f;
}

template <typename Rule>
inline Summary merged(Column<Rule>, Summary all, const device uint* slot) {
  Summary other = {
      as_type<float>(slot[0]), as_type<float>(slot[1]), as_type<float>(slot[2])};
  return Rule::merged(all, other);
}

template <typename Rule>
inline Summary
summary_of(Column<Rule> column, Span span, Slots slots, uint levels) {
  Span tail = tail_of(span, levels);
  Summary all = Rule::start();
  for (uint place = tail.begin; place < tail.end; place++) {
    ulong at = offset_at(column, place);
    all = Rule::after_first_round(all, column.values[at], change_at(column, at));
  }
  all = Rule::between_rounds(all);
  for (uint place = tail.begin; place < tail.end; place++) {
    ulong at = offset_at(column, place);
    all =
        Rule::after_second_round(all, column.values[at], change_at(column, at));
  }
  return with_pieces(column, all, span, slots, levels);
}

/** Gives 0 to the dropped entries among kPieceSize places. */
template <typename Rule>
inline void
clear_dropped(Column<Rule> column, uint first, const device uint* offsets) {
  Span kept = {offsets[0], offsets[column.layout->targets]};
  uint end = metal::min(first + kPieceSize, column.layout->entries);
  for (uint place = first; place < metal::min(end, kept.begin); place++) {
    column.results[offset_at(column, place)] = 0.0f;
  }
  for (uint place = metal::max(first, kept.end); place < end; place++) {
    column.results[offset_at(column, place)] = 0.0f;
  }
}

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
  Worker worker = worker_of(layout, units, GRID);
  if (!worker.exists) {
    return;
  }
  if (layout.batch > 1u) {
    offsets = own_item(worker, kTargetOffsets, offsets);
    order = own_item(worker, kTargetOrder, order);
    values = own_item(worker, kSourceRows, values);
    changes = own_item(worker, kWeights, changes);
    result += ulong(worker.item * layout.entries) * layout.width;
  }
  uint own = worker.rank;
  Column<Rule> column = {
      &layout, order, values + own, changes + own, result + own};
  bool is_last = params.is_last != 0u;
  bool takes_piece = !is_last || worker.unit >= layout.targets;
  Piece piece = {true, worker.unit, {0u, 0u}};
  if (takes_piece) {
    uint number = worker.unit - (is_last ? layout.targets : 0u);
    piece =
        piece_of(worker, number, is_last ? 1u : params.levels + 1u, offsets);
    if (is_last) {
      clear_dropped(column, number * kPieceSize, offsets);
      piece.exists = piece.exists && params.levels > 0u;
    }
  }
  if (!piece.exists) {
    return;
  }

  Span span = piece.span;
  if (is_last) {
    span = span_of(worker, piece.segment, offsets);
  }
  Slots slots = slots_for(worker, scratch, kSummaryWords, units, params);
  Summary all = summary_of(column, span, slots, params.levels);
  if (!is_last) {
    device uint* slot = slot_at(slots, params.levels + 1u, worker.unit);
    slot[0] = as_type<uint>(all.center);
    slot[1] = as_type<uint>(all.weight);
    slot[2] = as_type<uint>(all.excess);
    return;
  }
  all = Rule::completed(all);
  Span tail = tail_of(span, params.levels);
  uint end = takes_piece ? piece.span.end : tail.end;
  for (uint place = takes_piece ? piece.span.begin : tail.begin; place < end;
       place++) {
    ulong at = offset_at(column, place);
    column.results[at] =
        Rule::result(all, column.values[at], change_at(column, at));
  }
}
