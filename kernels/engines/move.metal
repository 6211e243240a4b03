// The direct actions that move data and reduce nothing.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/site.metal"

struct Store {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    copy_element(arrays, site.slot, arrays.source, site.update);
  }
};

// The source holds the fill values, for the sites that are dropped.
struct Gather {
  enum : uint { kVisitsDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    const device uchar* operand = arrays.lookup;
    copy_element(
        arrays,
        site.position,
        site.is_kept ? operand : arrays.source,
        site.is_kept ? site.slot : site.update);
  }
};

// Turns several index arrays into one array of the rows that they select. This
// lets an index have more arrays than a kernel can bind.
struct MergeIndices {
  enum : uint { kVisitsDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    reinterpret_cast<device long*>(arrays.target)[site.position] =
        site.is_kept ? long(site.row) : out_of_range_index();
  }
};
