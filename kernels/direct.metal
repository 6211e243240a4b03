// Strategy: apply an action to each update by itself. For work in which only
// one thread writes a slot.

#pragma once

#include "walk.metal"

template <typename T>
struct Store {
  typedef T Element;

  template <typename Offset>
  static void apply(
      device T* out,
      device metal::atomic_uint*,
      const device T* source,
      Site<Offset> site) {
    out[site.slot] = source[site.update];
  }
};

template <typename Action, typename Offset>
[[kernel]] void direct(
    device uchar* target [[buffer(0)]],
    device uchar* scratch [[buffer(1)]],
    const device uchar* source [[buffer(2)]],
    WALK_ARGUMENTS) {
  typedef typename Action::Element Element;
  Path<Offset> path = START_PATH(Offset);
  for (uint step = 0; step < walk.steps; step++) {
    Site<Offset> site = site_at(path, walk, step);
    if (site.slot >= 0) {
      Action::apply(
          reinterpret_cast<device Element*>(target),
          reinterpret_cast<device metal::atomic_uint*>(scratch),
          reinterpret_cast<const device Element*>(source),
          site);
    }
  }
}
