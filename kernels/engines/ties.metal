// The direct action of CallKind::Ties. Its target holds bools.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/site.metal"
#include "kernels/shared/ties.h"

struct FindTies {
  enum : uint { kVisitsDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    arrays.target[site.position] = uchar(site.is_kept && ties(arrays, site));
  }

  template <typename Offset>
  static bool ties(Arrays arrays, Site<Offset> site) {
    uint bytes = arrays.operation->element_bytes;
    Encoding encoding = arrays.operation->encoding;
    ulong slot = load_element(arrays.lookup, site.slot, bytes);
    ulong update = load_update(arrays, site.update);
    if (bytes <= 4u) {
      return numbers_tie(
          uint(slot), uint(update), tie_rule<uint>(encoding, bytes));
    }
    return encoding == Encoding::Complex64
        ? complex_numbers_tie(slot, update)
        : numbers_tie(slot, update, tie_rule<ulong>(encoding, bytes));
  }
};
