// Cuts long segments into pieces, so that no thread has a long job.
//
// A piece of level 1 is kPieceSize places, and one of level k is kPieceSize
// pieces of level k - 1. They are counted from their segment's start, so the
// order of a segment's arithmetic depends on nothing outside it. A pass for
// each level finds the totals of its whole pieces. A last pass gives each
// segment a thread, which takes the places after its last piece, and then the
// pieces of each level that are in no larger one.
//
// Invariant: the pieces of one level have the same size and do not overlap, so
// each contains exactly one place that is a multiple of that size. That place,
// divided by the size, numbers the piece's *slot*, which here means the room
// for its total in scratch. So one thread writes each slot.

#pragma once

#include "kernels/segments/units.metal"

/** A range of places, as defined in mlx_scatter64/ops/segments.h. */
struct Span {
  uint begin;
  uint end;
};

/** It is within the entries, whatever the offsets hold. */
inline Span span_of(uint segment, SegmentOffsets offsets, Layout layout) {
  uint end = metal::min(offset_of(segment + 1u, offsets), layout.entries);
  Span span = {metal::min(offset_of(segment, offsets), end), end};
  return span;
}

struct Piece {
  uint segment;
  // It is empty if there is no such piece.
  Span span;
};

/** The whole piece of that level with the slot `number`. */
inline Piece
piece_of(uint number, uint level, SegmentOffsets offsets, Layout layout) {
  uint size = 1u << kPieceBits * level, place = number * size;
  uint segment = first_to_end_after(place, offsets, 0u, layout.targets - 1u);
  Span all = span_of(segment, offsets, layout);
  uint begin = place - ((place - all.begin) & (size - 1u));
  bool exists = all.begin <= place && begin + size <= all.end;
  Piece piece = {segment, {exists ? begin : 0u, exists ? begin + size : 0u}};
  return piece;
}

/** The *tail* of `span` is its last places, which are in no piece. */
inline Span tail_of(Span span, uint levels) {
  span.begin += levels > 0u ? (span.end - span.begin) & -kPieceSize : 0u;
  return span;
}

/** The slots of the pieces of `span` at `level` that are in no larger one. */
inline Span slots_of(Span span, uint level, uint levels) {
  uint bits = kPieceBits * level;
  uint end = (span.end - span.begin) >> bits;
  uint first = (span.begin + (1u << bits) - 1u) >> bits;
  Span slots = {first + (level < levels ? end & -kPieceSize : 0u), first + end};
  return slots;
}

/** Where a thread's totals lie in scratch. */
struct Slots {
  uint first;
  uint pitch;
};

inline Slots slots_for(
    Worker worker,
    uint words,
    const constant UnitParams& units,
    const constant LevelParams& params) {
  uint pitch = units.by_threads.divisor * words;
  Slots slots = {
      worker.item * params.slots * pitch + worker.rank * words, pitch};
  return slots;
}

inline uint word_of(
    Slots slots,
    uint level,
    uint number,
    const constant LevelParams& params) {
  return slots.first + (params.slots_before[level] + number) * slots.pitch;
}

/**
 * Merges into `total`, which is that of the tail, the pieces of `span`. `Merge`
 * has a function merged(total, words).
 */
template <typename Merge, typename Total>
inline Total with_pieces(
    Total total,
    Span span,
    const device uint* scratch,
    Slots slots,
    const constant LevelParams& params) {
  if (span.end - span.begin >= kPieceSize) {
    SCATTER64_UNROLL
    for (uint level = 1u; level <= kMostLevels; level++) {
      Span own = slots_of(span, level, params.levels);
      own.end = level <= params.levels ? own.end : 0u;
      uint at = word_of(slots, level, own.begin, params);
      for (; own.begin < own.end; own.begin++, at += slots.pitch) {
        total = Merge::merged(total, scratch + at);
      }
    }
  }
  return total;
}
