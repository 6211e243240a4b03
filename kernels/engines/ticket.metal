// The ticket engine, for `set` and for the maximum and minimum of 64-bit
// floats. A ticket is one more than the position of the update that wins a row,
// or 0 for the operand. If winners can differ within a row, each slot has a
// ticket.
//
// Invariant: a ticket only ever moves to a better update, and updates are never
// written, so whole values are compared. One thread alone then writes each
// slot, so no value is torn.

#pragma once

#include "kernels/algorithms/hash_table.metal"
#include "kernels/core/lanes.metal"
#include "kernels/launch/direct.metal"
#include "kernels/launch/private_table.metal"

// A reducing action, over rows instead of slots. The later update is the
// better.
struct ClaimTicket {
  typedef Greatest Monoid;

  template <typename Offset>
  static uint value(Arrays, Site<Offset> site) {
    return uint(site.position) + 1u;
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset row, uint claim) {
    device metal::atomic_uint* ticket =
        scratch_cell<Greatest>(arrays, arrays.target, row);
    Greatest::accumulate(ticket, claim);
  }
};

struct Contender {
  ulong rank;
  uint ticket;
};

inline bool beats(Contender a, Contender b) {
  return a.rank > b.rank || (a.rank == b.rank && a.ticket < b.ticket);
}

inline bool operator!=(Contender a, Contender b) {
  return a.ticket != b.ticket;
}

inline Contender from_above(Contender own, uint distance) {
  Contender other = {
      from_above(own.rank, distance), from_above(own.ticket, distance)};
  return other;
}

// A monoid with no cell, as a rank does not fit beside its ticket in a word.
struct BestContender {
  typedef Contender Value;

  static Contender identity() {
    Contender nobody = {0u, ~0u};
    return nobody;
  }

  static Contender combine(Contender a, Contender b) {
    return beats(a, b) ? a : b;
  }

  static Contender combine_lanes(Contender own) {
    uint high = metal::simd_max(high_word(own.rank));
    uint low =
        metal::simd_max(high_word(own.rank) == high ? low_word(own.rank) : 0u);
    ulong rank = from_words(low, high);
    Contender best = {
        rank, metal::simd_min(own.rank == rank ? own.ticket : ~0u)};
    return best;
  }
};

// A reducing action. Positions number all the updates, and the operand is the
// output as it was copied.
struct ChallengeTicket {
  typedef BestContender Monoid;

  static Contender contender(Arrays arrays, ulong bits, uint ticket) {
    const constant Operation& operation = *arrays.operation;
    Contender result = {
        rank_of_pair(bits, operation.reduction, operation.encoding), ticket};
    return result;
  }

  template <typename Offset>
  static Contender value(Arrays arrays, Site<Offset> site) {
    ulong bits = load_update64(arrays, site.update);
    return contender(arrays, bits, uint(site.position) + 1u);
  }

  static Contender update_with(Arrays arrays, uint ticket) {
    ulong bits = load_update64(arrays, update_at<long>(arrays, ticket - 1u));
    return contender(arrays, bits, ticket);
  }

  // `first` is the contender to beat while the cell's ticket is still 0.
  template <typename Cell>
  static void
  challenge(Arrays arrays, Cell cell, Contender first, Contender best) {
    uint ticket = load_word(cell);
    while (beats(best, ticket == 0u ? first : update_with(arrays, ticket)) &&
           !try_swap(cell, ticket, best.ticket)) {
    }
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, Contender best) {
    challenge(
        arrays,
        scratch_cell<Greatest>(arrays, arrays.target, slot),
        contender(arrays, load_element(arrays.operand, slot, 8u), 0u),
        best);
  }
};

// In threadgroup memory a cell is a ticket too, and 0 stands for nobody.
template <>
struct PrivateCell<ChallengeTicket> {
  enum : uint { kWords = kSingleWord };

  static void reset(threadgroup metal::atomic_uint* cell) {
    store_word(cell, 0u);
  }

  static void accumulate(
      Arrays arrays,
      threadgroup metal::atomic_uint* cell,
      Contender best) {
    ChallengeTicket::challenge(arrays, cell, BestContender::identity(), best);
  }

  static Contender read(Arrays arrays, threadgroup metal::atomic_uint* cell) {
    uint ticket = load_word(cell);
    return ticket == 0u ? BestContender::identity()
                        : ChallengeTicket::update_with(arrays, ticket);
  }
};

// A direct action.
struct StoreWinner {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    Offset row = arrays.operation->ticket_per_slot != 0u ? site.slot : site.row;
    // Nothing writes tickets in this dispatch, so a plain read is safe.
    uint ticket = *reinterpret_cast<const device uint*>(
        scratch_cell<Greatest>(arrays, arrays.scratch, row));
    if (ticket == uint(site.position) + 1u) {
      Store::apply(arrays, site);
    }
  }
};
