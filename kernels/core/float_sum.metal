// The monoid for sums of float32, which stays accurate for any number of terms
// up to kMaxCompensatedUpdates.
//
// An atomic add returns the old sum, so a thread can work out what its term
// lost to rounding. A loss of at most 2^-16 of the term is dropped. A greater
// one goes into a second word, the *residue*. Once that is large enough to
// change the sum, the thread takes it out and adds it as a new term.
//
// Invariant: a residue is too small to have changed a sum that the slot has
// held. So it need never be read, and is at most 2^-23 S, where S is the sum of
// the terms' magnitudes. The error then has three parts, even if the GPU rounds
// toward zero:
//
// - The residue itself.
// - The dropped losses, which total at most 2^-16 S. A loss is no greater than
//   its term, and is either dropped or passed on.
// - At most 2^-45 S for each add to the residue. A term causes at most two. A
//   loss alone cannot change its own sum, so a thread goes round again only by
//   taking what an earlier term left.

#pragma once

#include "kernels/core/monoids.metal"

inline float fetch_add(device metal::atomic_uint* word, float term) {
  return metal::atomic_fetch_add_explicit(
      reinterpret_cast<device metal::atomic<float>*>(word), term, RELAXED);
}

// Threadgroup memory has no float atomics before Metal 4.1.
inline float fetch_add(threadgroup metal::atomic_uint* word, float term) {
  uint before = load_word(word);
  while (!compare_exchange(
      word, before, as_type<uint>(as_type<float>(before) + term))) {
  }
  return as_type<float>(before);
}

// A residue is named by a pointer, or by a type that overloads these two.

template <typename Word>
inline bool has_residue(Word) {
  return true;
}

template <typename Word>
inline Word residue_word(Word word) {
  return word;
}

struct Addition {
  float sum;
  float loss;
  bool loses_much;
};

// The loss is exact if the old sum is the greater of the two. If it is not, the
// loss is small beside the term, and so is what this formula gives.
template <typename Word>
inline Addition add_term(Word word, float term) {
  float before = fetch_add(word, term);
  float sum = before + term;
  float loss = term - (sum - before);
  Addition addition = {
      sum, loss, metal::abs(loss) > metal::abs(term) * (1.0f / (1 << 16))};
  return addition;
}

template <typename Word, typename Residue>
inline void add_compensated(Word word, Residue residue, float term) {
  Addition last = add_term(word, term);
  if (!last.loses_much) {
    return;
  }
  // A sum that has overflowed needs no more care.
  while (has_residue(residue) && last.loses_much && !metal::isinf(last.sum)) {
    auto kept = residue_word(residue);
    uint held = load_word(kept);
    bool is_large;
    do {
      term = as_type<float>(held) + last.loss;
      is_large = last.sum + term != last.sum;
    } while (
        !compare_exchange(kept, held, is_large ? 0u : as_type<uint>(term)));
    if (!is_large) {
      return;
    }
    last = add_term(word, term);
  }
}

// Values are the bits of floats. A cell is the sum, and then its residue.
struct FloatSum {
  typedef uint Value;
  enum : uint { kWords = kPairWords };

  // -0, as adding +0 would change a -0.
  static uint identity() {
    return 0x80000000u;
  }

  static uint combine(uint a, uint b) {
    return as_type<uint>(as_type<float>(a) + as_type<float>(b));
  }

  static uint combine_lanes(uint word) {
    return as_type<uint>(metal::simd_sum(as_type<float>(word)));
  }

  template <typename Cell>
  static void reset(Cell cell) {
    store_word(cell, identity());
    store_word(cell + 1, 0u);
  }

  template <typename Cell>
  static void accumulate(Cell cell, uint term) {
    add_compensated(cell, cell + 1, as_type<float>(term));
  }

  template <typename Cell>
  static uint read(Cell cell) {
    return load_word(cell);
  }
};
