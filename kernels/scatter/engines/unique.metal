// The engine for updates that share no slot. Each thread just loads its slot,
// combines the update with it, and stores the result.

#pragma once

#include "kernels/core/arithmetic.metal"
#include "kernels/core/float_sum.metal"
#include "kernels/scatter/paths/flat.metal"
#include "kernels/scatter/paths/rows.metal"
#include "kernels/scatter/paths/visit.metal"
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

/** A visitor for one monoid, which needs no run-time test of the dtype. */
template <typename Access, typename Monoid>
struct CombineInPlace {
  typedef Stored<typename Monoid::Value> Values;

  device uchar* result;
};

template <typename Access, typename Monoid, typename Offset, typename Bits>
inline void
visit(CombineInPlace<Access, Monoid> to, Site<Offset> site, Bits bits) {
  size_t slot = size_t(site.slot);
  Bits held = Bits(Access::load(to.result, slot, sizeof(Bits)));
  Access::store(to.result, slot, sizeof(Bits), Monoid::combine(held, bits));
}

/** Does the whole job if it is a common sum, and returns whether it was. */
template <typename Access, typename Path>
inline bool try_sum(Path path, device uchar* result, Updates updates) {
  const constant Operation& operation = *updates.operation;
  if (operation.reduction != Reduction::Add) {
    return false;
  }
  if (operation.encoding == Encoding::Float32) {
    CombineInPlace<Access, FloatSum> floats = {result};
    visit_all(path, updates, floats);
    return true;
  }
  if (operation.element_bytes == 8u) {
    CombineInPlace<Access, PairMonoid<AddWords>> pairs = {result};
    visit_all(path, updates, pairs);
    return true;
  }
  return false;
}

template <typename Access, typename Arithmetic, typename Path>
[[kernel]] void update_unique(
    device uchar* result [[buffer(0)]],
    const device uchar* updates [[buffer(1)]],
    const constant Operation& operation [[buffer(2)]],
    CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  // Sums of 64-bit floats need software arithmetic, and so take the walk.
  if constexpr (Path::kBatch > 1u) {
    if (try_sum<Access>(path, result, Updates{updates, &operation})) {
      return;
    }
  }
  uint bytes = operation.element_bytes;
  for (; has_sites(path); advance(path)) {
    auto site = site_of(path);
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
