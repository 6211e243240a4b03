// Inserts a batch into a KeyTable, which is a table of
// algorithms/key_table.metal that lasts from call to call. Its rows are
// distinct, and a key's row is its id. The batch's new keys are grouped in a
// second table, which is scratch.

#pragma once

#include "kernels/algorithms/key_table.metal"
#include "kernels/shared/table_counts.h"

// Stores the id of each key that the lasting table has, and inserts the others
// into the scratch table. That has a spare entry at its end, which stays empty.
// Known keys link to it, so none of them is taken for the first row of a group.
template <typename Keys>
[[kernel]] void find_or_group(
    const device uint* table [[buffer(0)]],
    const device uchar* keys [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& seed [[buffer(3)]],
    device metal::atomic_uint* scratch [[buffer(4)]],
    const device uchar* batch [[buffer(5)]],
    const constant KeyTableParams& scratch_params [[buffer(6)]],
    const constant uint& scratch_seed [[buffer(7)]],
    device uint* links [[buffer(8)]],
    device uint* ids [[buffer(9)]],
    GRID_ARGUMENTS) {
  Items<uint> rows = items_of<uint>(GRID);
  for (uint row = rows.first; row < rows.end; row += kSimdWidth) {
    typename Keys::Key key = Keys::at(params, batch, row);
    uint id = find<Keys, true>(table, keys, params, seed, key).row;
    ids[row] = id;
    links[row] = id == kNoRow
        ? insert<Keys>(scratch, batch, scratch_params, scratch_seed, row)
        : 1u << scratch_params.bits;
  }
}

// Runs when algorithms/groups.metal has numbered the new keys.
[[kernel]] void give_new_ids(
    device uint* ids [[buffer(0)]],
    const device uint* links [[buffer(1)]],
    const device uint* numbers [[buffer(2)]],
    const constant uint& new_keys [[buffer(3)]],
    const constant uint& limit [[buffer(4)]],
    const constant uint& size [[buffer(5)]],
    const constant uint& dropped [[buffer(6)]],
    device uint* new_size [[buffer(7)]],
    device uint* new_dropped [[buffer(8)]],
    GRID_ARGUMENTS) {
  Items<uint> rows = items_of<uint>(GRID);
  for (uint row = rows.first; row < rows.end; row += kSimdWidth) {
    if (ids[row] == kNoRow) {
      ids[row] = new_id(size, numbers[links[row]], limit);
    }
  }
  if (rows.first == 0u) {
    TableCounts before = {size, dropped};
    TableCounts after = after_insert(before, new_keys, limit);
    *new_size = after.size;
    *new_dropped = after.dropped;
  }
}

// Invariant: an entry is empty until one compare-exchange gives it an id, and
// never changes again. The keys are new and distinct, so none is compared, and
// no thread reads a key that another is writing.
template <typename Keys>
[[kernel]] void append_keys(
    device metal::atomic_uint* table [[buffer(0)]],
    device uchar* keys [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& seed [[buffer(3)]],
    const device uchar* batch [[buffer(4)]],
    const device uint* new_rows [[buffer(5)]],
    const constant uint& size [[buffer(6)]],
    const constant uint& new_size [[buffer(7)]],
    GRID_ARGUMENTS) {
  Items<uint> items = items_of<uint>(GRID);
  uint end = metal::min(items.end, appended(size, new_size, params.rows));
  for (uint i = items.first; i < end; i += kSimdWidth) {
    typename Keys::Key key = Keys::at(params, batch, new_rows[i]);
    Keys::store(params, keys, size + i, key);
    Probe probe = start_probe(params, Keys::hash(params, seed, key));
    uint start = probe.entry, seen;
    do {
      seen = claim(table + probe.entry, probe.tag ^ (size + i));
      probe.entry = next_entry(params, probe);
    } while (seen != kEmptyEntry && probe.entry != start);
  }
}
