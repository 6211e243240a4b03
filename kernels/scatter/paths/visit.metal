// Goes along a path in batches.
//
// A visitor has a type Values from core/values.metal, and a function
// visit(visitor, site, bits) for each update that is kept.

#pragma once

#include "kernels/core/values.metal"
#include "kernels/scatter/paths/site.metal"

template <uint N, typename Path, typename Visitor>
inline void
visit_in_steps_of(thread Path& path, Updates updates, thread Visitor& visitor) {
  for (; has_sites(path, N); advance(path, N)) {
    auto sites = sites_of(path, Next<N>());
    auto values = Visitor::Values::load(updates, updates_of(path, Next<N>()));
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      if (sites.items[i].is_kept) {
        visit(visitor, sites.items[i], values.items[i]);
      }
    }
  }
}

/** A batch repeats the visitor's code, so long code should not be batched. */
template <bool IsBatched, typename Path, typename Visitor>
inline void
visit_batches(thread Path& path, Updates updates, thread Visitor& visitor) {
  if constexpr (IsBatched && Path::kBatch > 1u) {
    if (has_batches(path) &&
        loads_batches(typename Visitor::Values(), updates)) {
      visit_in_steps_of<Path::kBatch>(path, updates, visitor);
    }
  }
}

template <typename Path, typename Visitor>
inline void visit_rest(Path path, Updates updates, thread Visitor& visitor) {
  visit_in_steps_of<1>(path, updates, visitor);
}

template <typename Path, typename Visitor>
inline void visit_all(Path path, Updates updates, thread Visitor& visitor) {
  visit_batches<true>(path, updates, visitor);
  visit_rest(path, updates, visitor);
}
