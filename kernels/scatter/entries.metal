// Makes an entry for each update, for the engines that sort them by slot.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/scatter/paths/walk.metal"

template <typename Offset>
inline ulong entry_of(Site<Offset> site) {
  return from_words(
      uint(site.position), site.is_kept ? uint(site.slot) : uint(kNoKey));
}

template <typename Path>
[[kernel]] void make_entries(
    device ulong* entries [[buffer(0)]],
    CONTEXT_ARGUMENTS) {
  for (Path path = Path::start(CONTEXT); has_sites(path); advance(path)) {
    auto site = site_of(path);
    entries[site.position] = entry_of(site);
  }
}

// Also seeds the old values, for engines/prefix.metal. Until the scan reaches
// an update, its place there holds its slot's first value, or for a
// compare-and-swap its expected one.
template <typename Path>
[[kernel]] void make_entries_and_seed(
    device ulong* entries [[buffer(0)]],
    device uchar* old_values [[buffer(1)]],
    const device uchar* seeds [[buffer(2)]],
    const constant uint& bytes [[buffer(3)]],
    const constant uint& is_compare_and_swap [[buffer(4)]],
    CONTEXT_ARGUMENTS) {
  for (Path path = Path::start(CONTEXT); has_sites(path); advance(path)) {
    auto site = site_of(path);
    entries[site.position] = entry_of(site);
    auto at = is_compare_and_swap != 0u ? site.position : site.slot;
    ulong seed = site.is_kept ? load_element(seeds, at, bytes) : 0u;
    store_element(old_values, site.position, bytes, seed);
  }
}
