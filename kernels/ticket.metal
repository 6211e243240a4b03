// The ticket engine, for `set`. A row's ticket names the update that wins it.
// If a mask splits the rows, each slot is a row of its own.
//
// Invariant: after ClaimTicket a ticket is one more than the highest position
// that selects its row. One thread alone then writes each slot, so no value is
// torn, and the last update in row-major order wins.

#pragma once

#include "direct.metal"
#include "monoids.metal"

// A reducing action, over rows instead of slots.
struct ClaimTicket {
  typedef Greatest Monoid;

  template <typename Offset>
  static uint value(Arrays, Site<Offset> site) {
    return uint(site.position) + 1u;
  }

  static void commit(Arrays arrays, size_t row, uint claim) {
    device metal::atomic_uint* ticket = as_words(arrays.target) + row;
    Greatest::accumulate(ticket, claim);
  }
};

// A direct action.
struct StoreWinner {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    Offset row = arrays.operation->ticket_per_slot != 0u ? site.slot : site.row;
    // Nothing writes tickets in this dispatch, so a plain read is safe.
    uint ticket = reinterpret_cast<const device uint*>(arrays.scratch)[row];
    if (ticket == uint(site.position) + 1u) {
      Store::apply(arrays, site);
    }
  }
};
