// The kernels that read the slot of each site.

#pragma once

#include "kernels/scatter/paths/flat.metal"
#include "kernels/scatter/paths/rows.metal"
#include "kernels/scatter/paths/walk.metal"
#include "kernels/shared/ties.h"

template <typename Path>
[[kernel]] void gather(
    device uchar* result [[buffer(0)]],
    const device uchar* operand [[buffer(1)]],
    const device uchar* fills [[buffer(2)]],
    const constant Operation& operation [[buffer(3)]],
    CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    if (site.exists) {
      copy_element(
          result,
          site.position,
          site.is_kept ? operand : fills,
          site.is_kept ? site.slot : site.update,
          operation.element_bytes);
    }
  }
}

inline bool elements_tie(ulong a, ulong b, Encoding encoding, uint bytes) {
  if (bytes <= 4u) {
    return numbers_tie(uint(a), uint(b), tie_rule<uint>(encoding, bytes));
  }
  return encoding == Encoding::Complex64
      ? complex_numbers_tie(a, b)
      : numbers_tie(a, b, tie_rule<ulong>(encoding, bytes));
}

template <typename Path>
[[kernel]] void find_ties(
    device uchar* is_tied [[buffer(0)]],
    const device uchar* operand [[buffer(1)]],
    const device uchar* updates [[buffer(2)]],
    const constant Operation& operation [[buffer(3)]],
    CONTEXT_ARGUMENTS) {
  uint bytes = operation.element_bytes;
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    if (site.exists) {
      is_tied[site.position] = uchar(
          site.is_kept &&
          elements_tie(
              load_element(operand, site.slot, bytes),
              load_element(updates, site.update, bytes),
              operation.encoding,
              bytes));
    }
  }
}
