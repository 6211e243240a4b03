// The kernels that move data through a layout, and reduce nothing.

#pragma once

#include "kernels/core/values.metal"
#include "kernels/scatter/paths/walk.metal"

template <typename Path>
[[kernel]] void copy_strided(
    device uchar* to [[buffer(0)]],
    const device uchar* from [[buffer(1)]],
    const constant uint& bytes [[buffer(2)]],
    CONTEXT_ARGUMENTS) {
  for (Path path = Path::start(CONTEXT); has_sites(path); advance(path)) {
    auto site = site_of(path);
    copy_element(to, site.slot, from, site.update, bytes);
  }
}

// Casts any dtype to the bits of float64. MLX has no such cast on the GPU.
template <typename Path>
[[kernel]] void widen_to_float64(
    device ulong* to [[buffer(0)]],
    const device uchar* from [[buffer(1)]],
    const constant Operation& operation [[buffer(2)]],
    CONTEXT_ARGUMENTS) {
  Updates updates = {from, &operation};
  for (Path path = Path::start(CONTEXT); has_sites(path); advance(path)) {
    auto site = site_of(path);
    to[site.slot] = load_one<AsFloat64>(updates, site.update);
  }
}

// Turns several index arrays into one array of the rows that they select. This
// lets an index have more arrays than a kernel can bind.
template <typename Path>
[[kernel]] void merge_indices(
    device long* rows [[buffer(0)]],
    CONTEXT_ARGUMENTS) {
  for (Path path = Path::start(CONTEXT); has_sites(path); advance(path)) {
    auto site = site_of(path);
    rows[site.position] =
        site.is_kept ? long(site.row) : out_of_range_index<long>();
  }
}
