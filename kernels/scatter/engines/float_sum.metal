// The float engine, which adds with the GPU's float32 atomics. A float32 sum
// goes straight into the result. A float16 sum goes into float32 totals in
// scratch, and a later pass rounds each into its slot.

#pragma once

#include "kernels/scatter/launch/reduce.metal"

typedef WordMonoid<AddFloatWords> FloatSum;

// A reducing action for add and subtract. Its cells are a table of totals, or
// the result.
template <typename Values, bool HasTable>
struct AddFloat {
  typedef FloatSum Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    return load_term<Values>(arrays.updates, site.update);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint sum) {
    device metal::atomic_uint* cell = HasTable
        ? find_cell<FloatSum>(arrays.cells, slot)
        : as_words(arrays.cells.memory) + slot;
    metal::atomic_fetch_add_explicit(
        reinterpret_cast<device metal::atomic<float>*>(cell),
        as_type<float>(sum),
        RELAXED);
  }
};

// Rounds each total into its float16 slot.
template <typename Offset>
[[kernel]] void round_totals(
    device ushort* result [[buffer(0)]],
    device uchar* memory [[buffer(1)]],
    const constant TableParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Table table = {memory, &params};
  Items<Offset> cells = items_of<Offset>(GRID);
  for (Offset i = cells.first; i < cells.end; i += kSimdWidth) {
    uint total = load_word(cell_at<FloatSum>(table, i));
    if (total != FloatSum::identity()) {
      device ushort* slot = result + slot_of_cell<FloatSum>(table, i);
      float sum =
          decode_float(*slot, Encoding::Float16) + as_type<float>(total);
      *slot = ushort(encode_float(sum, Encoding::Float16));
    }
  }
}
