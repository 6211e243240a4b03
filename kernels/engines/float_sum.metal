// The float engine, which adds with the GPU's float32 atomics. A float32 sum
// goes straight into the result. A float16 sum goes into float32 totals in
// scratch, and a later pass rounds each into its slot.

#pragma once

#include "kernels/algorithms/hash_table.metal"
#include "kernels/core/updates.metal"

typedef WordMonoid<AddFloatWords> FloatSum;

inline void add_float(device metal::atomic_uint* word, uint bits) {
  metal::atomic_fetch_add_explicit(
      reinterpret_cast<device metal::atomic<float>*>(word),
      as_type<float>(bits),
      RELAXED);
}

// A reducing action for add and subtract.
struct AddFloat {
  typedef FloatSum Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    return load_float_term(arrays, site.update);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint sum) {
    add_float(as_words(arrays.target) + slot, sum);
  }
};

// The same, but its target is the table of totals.
struct AddToTotal {
  typedef FloatSum Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    return load_float_term(arrays, site.update);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint sum) {
    add_float(scratch_cell<FloatSum>(arrays, arrays.target, slot), sum);
  }
};

// A direct action, whose sites are the cells of that table.
struct RoundTotal {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint total =
        load_word(cell_at<FloatSum>(arrays, arrays.scratch, site.slot));
    if (total != FloatSum::identity()) {
      device ushort* slot = reinterpret_cast<device ushort*>(arrays.target) +
          slot_of_cell<FloatSum>(arrays, arrays.scratch, site.slot);
      float sum =
          decode_float(*slot, Encoding::Float16) + as_type<float>(total);
      *slot = ushort(encode_float(sum, Encoding::Float16));
    }
  }
};
