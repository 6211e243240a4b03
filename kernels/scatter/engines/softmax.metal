// A softmax by plain ids, in float32. A scatter of maxima comes first. Then one
// pass sums each slot's exponentials, and another divides them by that sum. Both
// compute the exponentials, which costs less than a pass to store them.

#pragma once

#include "kernels/core/float_sum.metal"
#include "kernels/scatter/launch/reduce.metal"
#include "kernels/shared/exp.h"

/** It is 0 if the value and its maximum are both minus infinity. */
inline float term_of(uint bits, float maximum) {
  return exp_of(as_type<float>(bits) - (maximum == -INFINITY ? 0.0f : maximum));
}

struct Float32Bits {
  typedef uint Value;

  template <typename At>
  static Batch<uint, At::kCount> load(Updates updates, At at) {
    return load_batch<uint, uint>(updates.data, at);
  }
};

// A reducing action. The result holds the maxima, and nothing writes it now.
struct AddExponentials {
  typedef Float32Bits Values;
  typedef FloatSum Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site, uint bits) {
    auto maxima = reinterpret_cast<const device float*>(arrays.result);
    return as_type<uint>(term_of(bits, maxima[site.slot]));
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint term) {
    FloatSum::accumulate(
        as_words(arrays.cells.memory) + kPairWords * ulong(slot), term);
  }
};

struct Shares {
  device float* result;
  const device float* maxima;
  const device ulong* totals;
  Updates updates;
};

template <uint N, typename Path>
inline void store_shares(thread Path& path, Shares shares) {
  for (; has_sites(path, N); advance(path, N)) {
    auto sites = sites_of(path, Next<N>());
    auto values =
        Float32Bits::load(shares.updates, updates_of(path, Next<N>()));
    Batch<float, N> maxima, totals;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      auto slot = sites.items[i].is_kept ? sites.items[i].slot : 0;
      maxima.items[i] = shares.maxima[slot];
      totals.items[i] = as_type<float>(low_word(shares.totals[slot]));
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      auto site = sites.items[i];
      float share = term_of(values.items[i], maxima.items[i]) / totals.items[i];
      if (site.exists) {
        shares.result[site.position] =
            site.is_kept && totals.items[i] != 0 ? share : 0.0f;
      }
    }
  }
}

template <typename Path>
[[kernel]] void divide_exponentials(
    device float* result [[buffer(0)]],
    const device float* maxima [[buffer(1)]],
    const device ulong* totals [[buffer(2)]],
    const device uchar* updates [[buffer(3)]],
    const constant Operation& operation [[buffer(4)]],
    CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  Shares shares = {result, maxima, totals, {updates, &operation}};
  if constexpr (Path::kBatch > 1u) {
    if (has_batches(path)) {
      store_shares<Path::kBatch>(path, shares);
    }
  }
  store_shares<1>(path, shares);
}
