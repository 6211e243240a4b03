// The ticket engine, for `set`. A row's ticket names the update that wins it.
//
// Invariant: after ClaimTicket a ticket is one more than the highest position
// that selects its row. One thread alone then writes each slot, so no value is
// torn, and the last update in row-major order wins.

#pragma once

#include "monoids.metal"
#include "walk.metal"

// A reducing action, over rows instead of slots.
struct ClaimTicket {
  typedef Greatest Monoid;
  enum : uint { kWords = kGreatestWords };

  static uint
  value(const device ulong*, uint position, device metal::atomic_uint*) {
    return position + 1u;
  }

  static void commit(device metal::atomic_uint* ticket, uint claim) {
    Greatest::accumulate(ticket, claim);
  }
};

// A direct action.
struct StoreWinner {
  typedef ulong Element;

  template <typename Offset>
  static void apply(
      device ulong* out,
      device metal::atomic_uint* tickets,
      const device ulong* updates,
      Site<Offset> site) {
    // Nothing writes tickets in this dispatch, so a plain read is safe.
    uint ticket = reinterpret_cast<const device uint*>(tickets)[site.row];
    if (ticket == uint(site.position) + 1u) {
      out[site.slot] = updates[site.update];
    }
  }
};
