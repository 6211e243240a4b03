// The kernels that read the slot of each site.

#pragma once

#include "kernels/scatter/paths/flat.metal"
#include "kernels/scatter/paths/rows.metal"
#include "kernels/scatter/paths/walk.metal"
#include "kernels/shared/ties.h"

template <typename T, uint N, typename Path>
inline void gather_batches(
    thread Path& path,
    device uchar* result,
    const device uchar* operand,
    const device uchar* fills) {
  for (; has_sites(path, N); advance(path, N)) {
    auto sites = sites_of(path, Next<N>());
    Batch<T, N> values;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      auto site = sites.items[i];
      values.items[i] = reinterpret_cast<const device T*>(
          site.is_kept ? operand
                       : fills)[site.is_kept ? site.slot : site.update];
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      if (sites.items[i].exists) {
        reinterpret_cast<device T*>(result)[sites.items[i].position] =
            values.items[i];
      }
    }
  }
}

template <typename T, typename Path>
inline void gather_as(
    Path path,
    device uchar* result,
    const device uchar* operand,
    const device uchar* fills) {
  if constexpr (Path::kBatch > 1u) {
    if (has_batches(path)) {
      gather_batches<T, Path::kBatch>(path, result, operand, fills);
    }
  }
  gather_batches<T, 1>(path, result, operand, fills);
}

template <typename Path>
[[kernel]] void gather(
    device uchar* result [[buffer(0)]],
    const device uchar* operand [[buffer(1)]],
    const device uchar* fills [[buffer(2)]],
    const constant Operation& operation [[buffer(3)]],
    CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  switch (operation.element_bytes) {
    case 8:
      return gather_as<ulong>(path, result, operand, fills);
    case 4:
      return gather_as<uint>(path, result, operand, fills);
    case 2:
      return gather_as<ushort>(path, result, operand, fills);
    default:
      return gather_as<uchar>(path, result, operand, fills);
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
  for (Path path = Path::start(CONTEXT); has_sites(path); advance(path)) {
    auto site = site_of(path);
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
