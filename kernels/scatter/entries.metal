// Makes an entry for each update, for the engines that sort them by slot.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/scatter/paths/flat.metal"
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

template <typename T, typename Path>
inline void seed_old_values(
    Path path,
    device ulong* entries,
    device uchar* old_values,
    const device uchar* seeds,
    bool is_compare_and_swap) {
  for (; has_sites(path); advance(path)) {
    auto site = site_of(path);
    entries[site.position] = entry_of(site);
    auto at = is_compare_and_swap ? site.position : site.slot;
    T seed = site.is_kept ? reinterpret_cast<const device T*>(seeds)[at] : 0u;
    reinterpret_cast<device T*>(old_values)[site.position] = seed;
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
  Path path = Path::start(CONTEXT);
  if (bytes == 8u) {
    seed_old_values<ulong>(
        path, entries, old_values, seeds, is_compare_and_swap != 0u);
  } else {
    seed_old_values<uint>(
        path, entries, old_values, seeds, is_compare_and_swap != 0u);
  }
}
