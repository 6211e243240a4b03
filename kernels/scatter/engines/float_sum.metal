// The float engine, which adds with the GPU's float32 atomics. A float32 sum
// goes straight into the result, and its residues into a table in scratch. A
// float16 sum goes into float32 totals in scratch, and a later pass rounds each
// into its slot.

#pragma once

#include "kernels/core/float_sum.metal"
#include "kernels/scatter/launch/reduce.metal"

/** A slot's word in the table of residues. It is looked up only if needed. */
template <typename Offset>
struct ResidueInTable {
  enum : uint { kWords = kSingleWord };

  Arrays arrays;
  Offset slot;
};

template <typename Offset>
inline bool has_residue(ResidueInTable<Offset> residue) {
  return residue.arrays.updates.operation->has_residues != 0u;
}

template <typename Offset>
inline device metal::atomic_uint* residue_word(ResidueInTable<Offset> residue) {
  return find_cell<ResidueInTable<Offset>>(residue.arrays.cells, residue.slot);
}

// A reducing action for add and subtract. Its cells are a table of totals, or
// of residues.
template <typename Source, bool HasTotals>
struct AddFloat {
  typedef Source Values;
  typedef FloatSum Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset>, uint bits) {
    return as_term(arrays.updates, bits);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint term) {
    if constexpr (HasTotals) {
      FloatSum::accumulate(find_cell<FloatSum>(arrays.cells, slot), term);
    } else {
      ResidueInTable<Offset> residue = {arrays, slot};
      add_compensated(
          as_words(arrays.result) + slot, residue, as_type<float>(term));
    }
  }
};

// Rounds each total into its float16 slot.
template <typename Offset>
[[kernel]] void round_totals(
    device ushort* result [[buffer(0)]],
    device uchar* memory [[buffer(1)]],
    const constant TableParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Table table = table_of(memory, params);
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
