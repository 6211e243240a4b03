// The engine for updates that share no slot. Each thread just loads its slot,
// combines the update with it, and stores the result.

#pragma once

#include "kernels/core/arithmetic.metal"
#include "kernels/scatter/paths/flat.metal"
#include "kernels/scatter/paths/rows.metal"
#include "kernels/scatter/paths/walk.metal"

// For an index that cannot repeat a slot, such as a slice.
struct NonAtomic {
  static ulong load(device uchar* slots, size_t slot, uint bytes) {
    return load_element(slots, slot, bytes);
  }

  static void store(device uchar* slots, size_t slot, uint bytes, ulong bits) {
    store_element(slots, slot, bytes, bits);
  }
};

// For unique_indices=True, with elements of 32 or 64 bits. If the indices
// repeat after all, a slot may get a wrong value, but there is no data race.
struct RelaxedAtomic {
  static ulong load(device uchar* slots, size_t slot, uint bytes) {
    device metal::atomic_uint* words = as_words(slots + slot * bytes);
    return from_words(
        load_word(words), bytes == 8u ? load_word(words + 1) : 0u);
  }

  static void store(device uchar* slots, size_t slot, uint bytes, ulong bits) {
    device metal::atomic_uint* words = as_words(slots + slot * bytes);
    store_word(words, low_word(bits));
    if (bytes == 8u) {
      store_word(words + 1, high_word(bits));
    }
  }
};

template <typename Access, typename Arithmetic, typename Path>
[[kernel]] void update_unique(
    device uchar* result [[buffer(0)]],
    const device uchar* updates [[buffer(1)]],
    const constant Operation& operation [[buffer(2)]],
    CONTEXT_ARGUMENTS) {
  uint bytes = operation.element_bytes;
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    if (site.is_kept) {
      size_t slot = size_t(site.slot);
      ulong bits = load_element(updates, site.update, bytes);
      if (operation.reduction != Reduction::Set) {
        bits = Arithmetic::combine(
            Access::load(result, slot, bytes), bits, operation);
      }
      Access::store(result, slot, bytes, bits);
    }
  }
}
