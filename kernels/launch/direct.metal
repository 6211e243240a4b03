// The kernel for direct actions, which handle each site by itself. It combines
// nothing, so it suits work in which only one thread writes each element.
//
// A direct action has apply(arrays, site), and kVisitsDropped to say whether
// that is called for dropped updates too.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/site.metal"

template <typename Action, typename Path>
[[kernel]] void direct(ARRAY_ARGUMENTS, CONTEXT_ARGUMENTS) {
  Arrays arrays = ARRAYS;
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    if (Action::kVisitsDropped != 0 ? site.exists : site.is_kept) {
      Action::apply(arrays, site);
    }
  }
}
