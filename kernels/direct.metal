// Strategy: apply an action to each update by itself. For work in which only
// one thread writes an element.

#pragma once

#include "elements.metal"
#include "walk.metal"

struct Store {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bytes = arrays.operation->element_bytes;
    store_element(
        arrays.target, site.slot, bytes, load_update(arrays, site.update));
  }
};

// The gather. Its updates are the fill values.
struct Fetch {
  enum : uint { kSeesDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bytes = arrays.operation->element_bytes;
    ulong bits = site.slot >= 0 ? load_element(arrays.operand, site.slot, bytes)
                                : load_update(arrays, site.update);
    store_element(arrays.target, site.position, bytes, bits);
  }
};

// Turns several index arrays into one, of the rows that they select. This lets
// an index have more arrays than Metal can bind.
struct Fold {
  enum : uint { kSeesDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    reinterpret_cast<device long*>(arrays.target)[site.position] =
        site.slot >= 0 ? long(site.row) : beyond_any_axis();
  }
};

template <typename Action, typename Offset>
[[kernel]] void direct(ARRAY_ARGUMENTS, WALK_ARGUMENTS) {
  Arrays arrays = ARRAYS;
  Path<Offset> path = START_PATH(Offset);
  for (uint step = 0; step < walk.steps; step++) {
    Site<Offset> site = site_at(path, walk, step);
    if ((Action::kSeesDropped != 0 ? site.position : site.slot) >= 0) {
      Action::apply(arrays, site);
    }
  }
}
