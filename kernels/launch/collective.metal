// The kernel for actions in which the lanes of a SIMD group work together. Each
// SIMD group calls Action::apply() once, with the group's number.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/site.metal"

template <typename Action, typename Path>
[[kernel]] void collective(ARRAY_ARGUMENTS, CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  // The layout is whole SIMD groups, so no lane leaves without the others.
  if (path.steps > 0u) {
    Action::apply(ARRAYS, uint(site_at(path, 0u).slot) / kSimdWidth, lane);
  }
}
