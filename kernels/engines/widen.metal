// Casts any dtype to the bits of float64. MLX has no such cast on the GPU.

#pragma once

#include "kernels/core/site.metal"
#include "kernels/core/updates.metal"

// A direct action.
struct Widen {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    ulong bits = load_float64_update(arrays, site.update);
    store_element(arrays.target, site.slot, 8u, bits);
  }
};
