// Plans the sorts of kernels/algorithms/sort.metal and sort_rows.metal.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** Scratch for up to `most` entries, with the room that a sort needs. */
Buffer add_entries(Plan& plan, int64_t most);

/** A list of entries to sort. */
struct EntryList {
  /** A sort moves entries between these, and may leave the two swapped. */
  Buffer entries;
  Buffer spare;
  /** Their number as a uint32, which is at most `most`. */
  Argument count;
  int64_t most;
};

/** Adds the passes that sort entries by the low `bits` of their keys. */
void plan_sort(Plan& plan, EntryList& list, int bits);

/** The same, for rows of `keys`: those that the entries name, or else all. */
void plan_sort_of_rows(
    Plan& plan,
    EntryList& list,
    const mx::array& keys,
    Buffer key_buffer,
    SortRule rule,
    bool has_list);

} // namespace mlx_scatter64::metal
