// Cuts long segments into pieces, so that no thread has a long job.
//
// A piece of level 1 is kPieceSize places, and one of level k is kPieceSize
// pieces of level k - 1. They are counted from their segment's start, so the
// order of a segment's arithmetic depends on nothing outside it. A pass for each
// level finds the totals of its whole pieces. A last pass gives each segment a
// thread, which takes the places after its last piece, and then the pieces of
// each level that are in no larger one.
//
// Invariant: the pieces of one level have the same size and do not overlap, so
// each holds its own multiple of that size. That multiple numbers the *slot* of
// its total in scratch, and one thread writes each slot.

#pragma once

#include "kernels/segments/units.metal"

/** A stretch of places. */
struct Span {
  uint begin;
  uint end;
};

/** It is within the entries, whatever the offsets hold. */
inline Span span_of(Worker worker, uint segment, const device uint* offsets) {
  uint end = metal::min(offsets[segment + 1u], worker.layout->entries);
  Span span = {metal::min(offsets[segment], end), end};
  return span;
}

struct Piece {
  bool exists;
  uint segment;
  Span span;
};

/** The whole piece of that level with the slot `number`, if there is one. */
inline Piece
piece_of(Worker worker, uint number, uint level, const device uint* offsets) {
  uint size = 1u << kPieceBits * level, place = number * size;
  uint segment = segment_at(place, offsets, worker.layout->targets);
  Piece piece = {false, segment, {0u, 0u}};
  if (segment < worker.layout->targets) {
    Span all = span_of(worker, segment, offsets);
    piece.span.begin = place - (place - all.begin) % size;
    piece.span.end = piece.span.begin + size;
    piece.exists = all.begin <= place && piece.span.end <= all.end;
  }
  return piece;
}

/** The places of `span` that are in no piece. */
inline Span tail_of(Span span, uint levels) {
  span.begin += levels > 0u ? (span.end - span.begin) & -kPieceSize : 0u;
  return span;
}

/** The slots of the pieces of one level, for the last pass or the next level. */
inline Span slots_of(Span span, uint level, uint levels) {
  uint bits = kPieceBits * level;
  uint end = (span.end - span.begin) >> bits;
  uint first = (span.begin + (1u << bits) - 1u) >> bits;
  Span slots = {first + (level < levels ? end & -kPieceSize : 0u), first + end};
  return slots;
}

/** Where a thread's totals lie in scratch. */
struct Slots {
  device uint* memory;
  uint pitch;
  uint entries;
};

inline Slots slots_for(
    Worker worker,
    device uint* scratch,
    uint words,
    const constant UnitParams& units,
    const constant LevelParams& params) {
  uint pitch = units.threads * words;
  Slots slots = {
      scratch + (ulong(worker.item * params.slots) * pitch + worker.rank * words),
      pitch,
      worker.layout->entries};
  return slots;
}

inline device uint* slot_at(Slots slots, uint level, uint number) {
  for (uint lower = 1u; lower < level; lower++) {
    number += (slots.entries >> kPieceBits * lower) + 1u;
  }
  return slots.memory + ulong(number) * slots.pitch;
}

/** Merges into `total`, which is that of the tail, the pieces of `span`. */
template <typename Reader, typename Total>
inline Total
with_pieces(Reader reader, Total total, Span span, Slots slots, uint levels) {
  if (span.end - span.begin >= kPieceSize) {
    for (uint level = 1u; level <= levels; level++) {
      Span own = slots_of(span, level, levels);
      const device uint* slot = slot_at(slots, level, own.begin);
      for (; own.begin < own.end; own.begin++, slot += slots.pitch) {
        total = merged(reader, total, slot);
      }
    }
  }
  return total;
}
