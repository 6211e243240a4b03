// The ticket engine, for `set`, and for maximum and minimum of 64-bit floats.
//
// These must pick one winning update for each slot, but no atomic can write 64
// bits. So threads record the position of the winner in a 32-bit ticket, and a
// second pass copies that update. A ticket is the position plus one, and 0
// means that the operand wins. A row whose slots all have the same winner
// shares one ticket.
//
// Invariant: a ticket only ever changes to a better update. The updates are
// only read, so threads compare whole values. In the second pass one thread
// writes each slot, so no slot gets parts of two values.

#pragma once

#include "kernels/scatter/launch/reduce.metal"
#include "kernels/shared/ordered_key.h"

// A reducing action for `set`, where the last update wins. Its cells are a
// table of tickets.
struct RecordLastUpdate {
  typedef Unread Values;
  typedef MaxMonoid Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static uint value(Arrays, Site<Offset> site, uint) {
    return uint(site.position) + 1u;
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset row, uint latest) {
    device metal::atomic_uint* ticket = find_cell<MaxMonoid>(arrays.cells, row);
    MaxMonoid::accumulate(ticket, latest);
  }
};

struct Candidate {
  ulong key;
  uint ticket;
};

inline bool beats(Candidate a, Candidate b) {
  return a.key > b.key || (a.key == b.key && a.ticket < b.ticket);
}

inline bool operator!=(Candidate a, Candidate b) {
  return a.ticket != b.ticket;
}

inline Candidate shuffle_down(Candidate own, uint distance) {
  Candidate other = {
      shuffle_down(own.key, distance), shuffle_down(own.ticket, distance)};
  return other;
}

// A monoid with no cell, as an ordered key does not fit beside its ticket in a
// word.
struct BestCandidate {
  typedef Candidate Value;

  static Candidate identity() {
    Candidate none = {0u, ~0u};
    return none;
  }

  static Candidate combine(Candidate a, Candidate b) {
    return beats(a, b) ? a : b;
  }

  static Candidate combine_lanes(Candidate own) {
    uint high = metal::simd_max(high_word(own.key));
    uint low =
        metal::simd_max(high_word(own.key) == high ? low_word(own.key) : 0u);
    ulong key = from_words(low, high);
    Candidate best = {key, metal::simd_min(own.key == key ? own.ticket : ~0u)};
    return best;
  }
};

// A reducing action for maximum and minimum. Its cells are a table of
// tickets, and every update has a position of its own.
template <typename Source>
struct RecordBestUpdate {
  typedef Source Values;
  typedef BestCandidate Monoid;
  enum : bool { kIsBatched = false };

  static Candidate candidate(Arrays arrays, ulong bits, uint ticket) {
    const constant Operation& operation = *arrays.updates.operation;
    Candidate result = {
        ordered_key_of_pair(bits, operation.reduction, operation.encoding),
        ticket};
    return result;
  }

  template <typename Offset>
  static Candidate value(Arrays arrays, Site<Offset> site, ulong bits) {
    return candidate(arrays, bits, uint(site.position) + 1u);
  }

  static Candidate update_with(Arrays arrays, uint ticket) {
    ulong bits = load_one<Values>(
        arrays.updates, update_at<long>(arrays.positions, ticket - 1u));
    return candidate(arrays, bits, ticket);
  }

  // `first` is the candidate to beat while the cell's ticket is still 0.
  static Candidate holder(Arrays arrays, uint ticket, Candidate first) {
    if (ticket == 0u) {
      return first;
    }
    return update_with(arrays, ticket);
  }

  template <typename Cell>
  static void
  record_if_better(Arrays arrays, Cell cell, Candidate first, Candidate best) {
    uint ticket = load_word(cell);
    while (beats(best, holder(arrays, ticket, first)) &&
           !compare_exchange(cell, ticket, best.ticket)) {
    }
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, Candidate best) {
    record_if_better(
        arrays,
        find_cell<MaxMonoid>(arrays.cells, slot),
        candidate(arrays, load_element(arrays.result, slot, 8u), 0u),
        best);
  }
};

// In threadgroup memory a cell is a ticket too, and 0 means no update yet.
template <typename Values>
struct PrivateCell<RecordBestUpdate<Values>> {
  enum : uint { kWords = kSingleWord };

  static void reset(threadgroup metal::atomic_uint* cell) {
    store_word(cell, 0u);
  }

  static void accumulate(
      Arrays arrays,
      threadgroup metal::atomic_uint* cell,
      Candidate best) {
    RecordBestUpdate<Values>::record_if_better(
        arrays, cell, BestCandidate::identity(), best);
  }

  static Candidate read(Arrays arrays, threadgroup metal::atomic_uint* cell) {
    uint ticket = load_word(cell);
    return ticket == 0u ? BestCandidate::identity()
                        : RecordBestUpdate<Values>::update_with(arrays, ticket);
  }
};

/** The visitor of the second pass. */
struct StoreIfWinner {
  typedef Unread Values;

  device uchar* result;
  Table tickets;
  const device uchar* updates;
  uint bytes;
  bool has_ticket_per_slot;
};

template <typename Offset>
inline void visit(StoreIfWinner to, Site<Offset> site, uint) {
  // Nothing writes tickets in this dispatch, so a plain read is safe.
  uint ticket = *reinterpret_cast<const device uint*>(find_cell<MaxMonoid>(
      to.tickets, to.has_ticket_per_slot ? site.slot : site.row));
  if (ticket == uint(site.position) + 1u) {
    copy_element(to.result, site.slot, to.updates, site.update, to.bytes);
  }
}

template <typename Path>
[[kernel]] void store_winners(
    device uchar* result [[buffer(0)]],
    device uchar* tickets [[buffer(1)]],
    const constant TableParams& params [[buffer(2)]],
    const device uchar* updates [[buffer(3)]],
    const constant uint& bytes [[buffer(4)]],
    const constant uint& has_ticket_per_slot [[buffer(5)]],
    CONTEXT_ARGUMENTS) {
  StoreIfWinner visitor = {
      result,
      table_of(tickets, params),
      updates,
      bytes,
      has_ticket_per_slot != 0u};
  visit_all(Path::start(CONTEXT), Updates{}, visitor);
}
