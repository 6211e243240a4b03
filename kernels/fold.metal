// Turns several index arrays into one, of the rows that they select. This lets
// a scatter have more index arrays than Metal can bind.

#pragma once

#include "walk.metal"

template <typename Offset>
[[kernel]] void fold(device long* rows [[buffer(0)]], WALK_ARGUMENTS) {
  Path<Offset> path = START_PATH(Offset);
  for (uint step = 0; step < walk.steps; step++) {
    Site<Offset> site = site_at(path, walk, step);
    if (site.position >= 0) {
      rows[site.position] = site.slot >= 0 ? long(site.row) : beyond_any_axis();
    }
  }
}
