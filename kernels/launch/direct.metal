// The kernel that applies an action to each site by itself, and its simplest
// actions. For work in which only one thread writes an element.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/site.metal"

struct Store {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    copy_element(arrays, site.slot, arrays.source, site.update);
  }
};

// The gather. Its updates are the fill values.
struct Fetch {
  enum : uint { kSeesDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    copy_element(
        arrays,
        site.position,
        site.is_kept ? arrays.operand : arrays.source,
        site.is_kept ? site.slot : site.update);
  }
};

// Turns several index arrays into one, of the rows that they select. This lets
// an index have more arrays than Metal can bind.
struct Fold {
  enum : uint { kSeesDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    reinterpret_cast<device long*>(arrays.target)[site.position] =
        site.is_kept ? long(site.row) : beyond_any_axis();
  }
};

template <typename Action, typename Path>
[[kernel]] void direct(ARRAY_ARGUMENTS, CONTEXT_ARGUMENTS) {
  Arrays arrays = ARRAYS;
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    if (Action::kSeesDropped != 0 ? site.exists : site.is_kept) {
      Action::apply(arrays, site);
    }
  }
}
