// The tests and the sink that make `nonzero` out of algorithms/marks.metal.

#pragma once

#include "kernels/algorithms/marks.metal"

struct IsNonzero {
  static bool holds(Arrays arrays, uint element) {
    ulong bits = load_update(arrays, element);
    return (bits & arrays.operation->marks.value_bits) != 0u;
  }
};

// The same for bools and other bytes, which need no test of their width.
struct IsNonzeroByte {
  static bool holds(Arrays arrays, uint element) {
    return arrays.source[element] != 0;
  }
};

// Lists the coordinates along one axis. A vector needs only Positions.
struct Coordinates {
  static void put(Arrays arrays, uint list, uint place, uint position) {
    const constant MarkParams& params = arrays.operation->marks;
    Positions::put(
        arrays, list, place, position / params.stride % params.extent);
  }
};
