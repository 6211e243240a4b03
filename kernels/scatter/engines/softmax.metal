// A softmax by plain ids, in float32. One pass finds each slot's maximum. The
// next stores each *term*, exp(value - maximum), and adds it to its slot's sum.
// The last divides the terms by their sums.
//
// No term exceeds 1, and no sum is less. So the sums are in fixed point, and
// have the same bits in any order. A cell has the three words of a sum, in
// units of 2^-63. Its last word holds in turn the ordered key of the maximum,
// the maximum, and the reciprocal of the sum.

#pragma once

#include "kernels/core/wide_sum.metal"
#include "kernels/scatter/launch/reduce.metal"
#include "kernels/shared/exp.h"
#include "kernels/shared/ordered_key.h"

// The updates are always float32, so this saves the branches of AsFloat32.
struct Words {
  typedef uint Value;

  template <typename At>
  static Batch<uint, At::kCount> load(Updates updates, At at) {
    return load_batch<uint, uint>(updates.data, at);
  }
};

// Four times an int may not fit a uint, but then the offsets are wide.
inline uint first_word_of(int slot) {
  return kSoftmaxCellWords * uint(slot);
}

inline long first_word_of(long slot) {
  return kSoftmaxCellWords * slot;
}

inline Ordering ascending_floats() {
  return ordering_for(Reduction::Maximum, Encoding::Float32);
}

struct FindMaxima {
  typedef Words Values;
  typedef MaxMonoid Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static uint value(Arrays, Site<Offset>, uint bits) {
    return ordered_key(bits, ascending_floats());
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint key) {
    Monoid::accumulate(
        as_words(arrays.cells.memory) + (first_word_of(slot) + kFixed32Words),
        key);
  }
};

// Runs before the terms are added, and again after.
template <typename Offset>
[[kernel]] void finish_cells(
    device uint* cells [[buffer(0)]],
    const constant uint& has_sums [[buffer(1)]],
    GRID_ARGUMENTS) {
  Items<Offset> slots = items_of<Offset>(GRID);
  for (Offset slot = slots.first; slot < slots.end; slot += kSimdWidth) {
    device uint* cell = cells + first_word_of(slot);
    // Minus infinity has key 0. With the next float, all its terms are 0.
    uint key = metal::max(uint(cell[kFixed32Words]), 1u);
    float maximum = as_type<float>(word_of_key(key, ascending_floats()));
    constexpr float unit = 1 / power_of_two<float>(31);
    float sum = float(cell[1]) * unit + 2 * float(cell[2]);
    // A maximum of infinity must give NaN to every term.
    cell[kFixed32Words] = as_type<uint>(
        has_sums != 0u              ? 1 / metal::fmax(sum, 1.0f)
            : metal::isinf(maximum) ? NAN
                                    : maximum);
  }
}

/** Nothing writes that word in the same dispatch, so a plain read is safe. */
template <typename Offset>
inline float last_word_of(const device uchar* cells, Offset slot) {
  return reinterpret_cast<const device float*>(
      cells)[first_word_of(slot) + kFixed32Words];
}

struct AddTerms {
  typedef Words Values;
  typedef WideSum<kFixed32Words> Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static Monoid::Value value(Arrays arrays, Site<Offset> site, uint bits) {
    float term = exp_of(
        as_type<float>(bits) - last_word_of(arrays.cells.memory, site.slot));
    reinterpret_cast<device float*>(arrays.result)[site.position] = term;
    // Most terms need only `whole`: if that is 2^16 or more, the fraction is
    // under 2^-16 of the term, and is left out.
    constexpr float unit = power_of_two<float>(31);
    float units = metal::fmax(term, 0.0f) * unit;
    uint whole = uint(units);
    uint fraction = uint((units - float(whole)) * (2 * unit));
    Monoid::Value words = {{whole < 1u << 16 ? fraction : 0u, whole, 0u}};
    return words;
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, Monoid::Value sum) {
    Monoid::accumulate(
        as_words(arrays.cells.memory) + first_word_of(slot), sum);
  }
};

template <uint N, typename Path>
inline void divide_batches(
    thread Path& path,
    device float* terms,
    const device uchar* cells) {
  for (; has_sites(path, N); advance(path, N)) {
    auto sites = sites_of(path, Next<N>());
    float shares[N];
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      auto site = sites.items[i];
      shares[i] = last_word_of(cells, site.is_kept ? site.slot : 0);
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      auto site = sites.items[i];
      if (site.exists) {
        terms[site.position] =
            site.is_kept ? terms[site.position] * shares[i] : 0.0f;
      }
    }
  }
}

template <typename Path>
[[kernel]] void divide_terms(
    device float* terms [[buffer(0)]],
    const device uchar* cells [[buffer(1)]],
    CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  if constexpr (Path::kBatch > 1u) {
    if (has_batches(path)) {
      divide_batches<Path::kBatch>(path, terms, cells);
    }
  }
  divide_batches<1>(path, terms, cells);
}
