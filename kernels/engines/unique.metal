// The engine for updates that share no slot. Each thread just loads its slot,
// combines the update with it, and stores the result.

#pragma once

#include "kernels/core/arithmetic.metal"
#include "kernels/core/site.metal"

// For an index that cannot repeat a slot, such as a slice.
struct NonAtomic {
  static ulong load(device uchar* target, size_t slot, uint bytes) {
    return load_element(target, slot, bytes);
  }

  static void store(device uchar* target, size_t slot, uint bytes, ulong bits) {
    store_element(target, slot, bytes, bits);
  }
};

// For unique_indices=True, with elements of 32 or 64 bits. If the indices
// repeat after all, a slot may get a wrong value, but there is no data race.
struct RelaxedAtomic {
  static ulong load(device uchar* target, size_t slot, uint bytes) {
    device metal::atomic_uint* words = as_words(target + slot * bytes);
    return from_words(
        load_word(words), bytes == 8u ? load_word(words + 1) : 0u);
  }

  static void store(device uchar* target, size_t slot, uint bytes, ulong bits) {
    device metal::atomic_uint* words = as_words(target + slot * bytes);
    store_word(words, low_word(bits));
    if (bytes == 8u) {
      store_word(words + 1, high_word(bits));
    }
  }
};

// A direct action.
template <typename Access, typename Arithmetic>
struct UpdateUnique {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bytes = arrays.operation->element_bytes;
    size_t slot = size_t(site.slot);
    ulong bits = load_update(arrays, site.update);
    if (arrays.operation->reduction != Reduction::Set) {
      bits = Arithmetic::combine(
          Access::load(arrays.target, slot, bytes), bits, *arrays.operation);
    }
    Access::store(arrays.target, slot, bytes, bits);
  }
};
