// The passes on a table of kernels/algorithms/key_table.metal that `group`,
// `lookup` and a KeyTable share.

#pragma once

#include "mlx_scatter64/backend/metal/planner/algorithms/bitmap.h"
#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

struct HashTable {
  /** `keys` is like the array that the entries refer to. */
  static HashTable of(
      Plan& plan,
      Buffer entries,
      int bits,
      const mx::array& keys,
      Buffer keys_buffer,
      Argument seed);

  /** The four arguments that the table's kernels begin with, and the `rest`. */
  Arguments arguments(bool writes_entries, const Arguments& rest) const;

  /** Picks among the kernels for keys of one word, two, and any number. */
  KernelId by_width(KernelId one, KernelId two, KernelId any) const {
    return params.key_words == 1 ? one : params.key_words == 2 ? two : any;
  }

  Buffer entries;
  Buffer keys;
  KeyTableParams params;
  Argument seed;
};

/** An empty table for an input's keys. `spare` words of 0 follow its end. */
HashTable add_table(
    Plan& plan,
    const mx::array& keys,
    int input,
    int bits,
    int64_t spare = 0);

/** A sample takes one row in 2^bits. It then leaves as many rows to write. */
inline uint32_t sample_bits(int64_t rows) {
  return bits_to_cover(rows) / 2;
}

/** Call it before the pass that inserts every row. */
void insert_sample(Plan& plan, const HashTable& table);

/**
 * Turns each row's link from its entry to the first row with its key. Returns
 * the bitmap of those first rows, and stores their `count`.
 */
Buffer
mark_first_rows(Plan& plan, const HashTable& table, Buffer links, Buffer count);

} // namespace mlx_scatter64::metal
