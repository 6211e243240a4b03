// The test and the sink that make `nonzero` out of algorithms/marks.metal.

#pragma once

#include "kernels/algorithms/marks.metal"

struct IsNonzero {
  static bool holds(Arrays arrays, uint element) {
    ulong bits = load_update(arrays, element);
    return (bits & arrays.operation->marks.value_bits) != 0u;
  }
};

// Lists the coordinates along one axis.
struct Coordinates {
  static void put(Arrays arrays, device uint* list, uint place, uint position) {
    const constant MarkParams& params = arrays.operation->marks;
    if (place >= params.list_size) {
      return;
    }
    // A vector needs neither division.
    if (params.stride > 1u) {
      position /= params.stride;
    }
    if (params.extent > 0u) {
      position %= params.extent;
    }
    list[place] = position;
  }
};
