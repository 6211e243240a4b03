// The ways to reduce one column of a segment. Each provides:
//
//   Value, Total, kWords          an element, and a running total of some words
//   kBytes                        the size of an element, or 0 if it varies
//   kIsGated                      whether it has the gate of ops/segments.h
//   start()                       the total of no entries
//   with_entry(total, x, w, e)    takes in entry e, whose weight is w
//   merged(a, b)                  joins two totals
//   result(total)                 the bits of the element to store

#pragma once

#include "kernels/core/batch.metal"
#include "kernels/core/monoids.metal"
#include "kernels/segments/units.metal"
#include "kernels/shared/ties.h"
#include "kernels/shared/wide_totals.h"

inline uint element_bytes(Layout layout) {
  return layout.element_bytes[kSourceRows];
}

/** N adjacent elements, each the size of `Stored`. Integers zero-extend. */
template <typename Value, typename Stored, uint N>
inline Batch<Value, N>
load_values(const device uchar* from, uint first, Layout layout) {
  Offsets<uint, N, true> at = {first, 1u};
  if constexpr (sizeof(Value) == 8) {
    return load_batch<ulong, Stored>(from, at);
  } else {
    auto bits = load_batch<uint, Stored>(from, at);
    Batch<float, N> floats;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      uint word = bits.items[i];
      floats.items[i] = sizeof(Stored) == 4 ? as_type<float>(word)
          : layout.encoding == Encoding::Float16
          ? decode_float(word, Encoding::Float16)
          : decode_float(word, Encoding::BFloat16);
    }
    return floats;
  }
}

/** With no weights it keeps the bits, which a GPU's product might flush. */
inline float times(float x, float weight, Layout layout, SegmentInput weights) {
  return has(layout, weights) ? x * weight : x;
}

// For float32 and float16.
//
// A term meets at most 255 roundings in the tail and in each level of pieces,
// and 64 in the top level that 2^30 entries need. With its product's, that is
// 830. The documented bound of 1e-4 allows 838, even if each is toward zero.
template <uint Bytes, bool IsGated = false>
struct PlainSum {
  typedef float Value;
  typedef Batch<uint, kSingleWord> Total;
  enum : uint { kWords = kSingleWord, kBytes = Bytes, kIsGated = IsGated };

  static Total total_of(float sum) {
    Total total = {{as_type<uint>(sum)}};
    return total;
  }

  static Total start() {
    return total_of(0.0f);
  }

  static Total with_entry(Total total, float x, float weight, uint, Layout) {
    return total_of(metal::fma(x, weight, as_type<float>(total.items[0])));
  }

  static Total merged(Total a, Total b) {
    return total_of(as_type<float>(a.items[0]) + as_type<float>(b.items[0]));
  }

  static uint result(Total total, Layout) {
    return encode_float(
        as_type<float>(total.items[0]),
        Bytes == 4 ? Encoding::Float32 : Encoding::Float16);
  }
};

/** Whether an entry gave its segment the maximum or minimum. */
inline bool
passes_gate(float source, float weight, float target, Layout layout) {
  bool swaps = layout.is_transposed != 0u;
  return numbers_tie(
      as_type<uint>(
          times(swaps ? target : source, weight, layout, kGateWeights)),
      as_type<uint>(swaps ? source : target),
      tie_rule<uint>(Encoding::Float32, 4u));
}

// For a mean, and for a sum of bfloat16. Its last word counts the terms.
// Subnormals go in and out through integers, as a GPU may flush them.
struct ScaledFloatSum {
  typedef float Value;
  typedef Batch<uint, kScaledSumWords> Total;
  typedef ScaledSum<float> Sum;
  enum : uint { kWords = kScaledSumWords, kBytes = 0, kIsGated = 0 };

  static Total total_of(Sum sum, uint count) {
    Total total = {
        {as_type<uint>(sum.high),
         as_type<uint>(sum.low),
         as_type<uint>(sum.scale),
         count}};
    return total;
  }

  static Sum sum_of(Total total) {
    Sum sum = {
        as_type<float>(total.items[0]),
        as_type<float>(total.items[1]),
        as_type<float>(total.items[2])};
    return sum;
  }

  /** The scaled value of the least subnormal, 2^-149. */
  static float least(Sum sum) {
    constexpr float unit = 1 / power_of_two<float>(149 - Sum::kUp);
    return sum.scale > 1 ? unit : 0.0f;
  }

  static Total start() {
    return total_of(Sum::zero(), 0u);
  }

  static Total
  with_entry(Total total, float x, float weight, uint, Layout layout) {
    x = times(x, weight, layout, kWeights);
    Sum sum = Sum::with_room_for(x, sum_of(total));
    // A compiler turns a mask of all but the sign into abs(), which may flush.
    uint bits = as_type<uint>(x);
    float term = (bits & 0x7f800000u) == 0u
        ? metal::copysign(float(bits & 0x007fffffu) * least(sum), x)
        : x * sum.scale;
    return total_of(Sum::with_scaled(term, sum), total.items[3] + 1u);
  }

  static Total merged(Total a, Total b) {
    return total_of(Sum::merged(sum_of(a), sum_of(b)), a.items[3] + b.items[3]);
  }

  static uint result(Total total, Layout layout) {
    bool is_mean = layout.reduction == SegmentReduction::Mean;
    Sum sum = sum_of(total);
    float scaled = Sum::scaled_quotient(
        sum, float(is_mean ? metal::max(total.items[3], 1u) : 1u));
    uint bits = as_type<uint>(scaled / sum.scale);
    if (metal::abs(scaled) < least(sum) * (1 << 23)) {
      bits = (as_type<uint>(scaled) & 0x80000000u) |
          uint(metal::rint(metal::abs(scaled) / least(sum)));
    }
    return encode_float(as_type<float>(bits), layout.encoding);
  }
};

// Its total is an ordered key. Rounding keeps the order, so the products of
// halves are compared as float32.
struct FloatExtremum {
  typedef float Value;
  typedef Batch<uint, kSingleWord> Total;
  enum : uint { kWords = kSingleWord, kBytes = 0, kIsGated = 0 };

  static Ordering ordering(Layout layout) {
    bool is_maximum = layout.reduction == SegmentReduction::Maximum;
    return ordering_for(
        is_maximum ? Reduction::Maximum : Reduction::Minimum,
        Encoding::Float32);
  }

  static Total start() {
    Total total = {{0u}};
    return total;
  }

  static Total
  with_entry(Total total, float x, float weight, uint, Layout layout) {
    uint bits = as_type<uint>(times(x, weight, layout, kWeights));
    Total own = {{ordered_key(bits, ordering(layout))}};
    return merged(total, own);
  }

  static Total merged(Total a, Total b) {
    a.items[0] = metal::max(a.items[0], b.items[0]);
    return a;
  }

  static uint result(Total total, Layout layout) {
    uint bits = word_of_key(total.items[0], ordering(layout));
    return encode_float(as_type<float>(bits), layout.encoding);
  }
};

inline Batch<uint, kPairWords> words_of(ulong value) {
  Batch<uint, kPairWords> words = {{low_word(value), high_word(value)}};
  return words;
}

template <uint N>
inline ulong value_of(Batch<uint, N> words, uint first = 0u) {
  return from_words(words.items[first], words.items[first + 1u]);
}

struct IntegerSum {
  typedef ulong Value;
  typedef Batch<uint, kPairWords> Total;
  enum : uint { kWords = kPairWords, kBytes = 0, kIsGated = 0 };

  static Total start() {
    return words_of(0u);
  }

  static Total with_entry(Total total, ulong x, ulong weight, uint, Layout) {
    return words_of(value_of(total) + x * weight);
  }

  static Total merged(Total a, Total b) {
    return words_of(value_of(a) + value_of(b));
  }

  static ulong result(Total total, Layout) {
    return value_of(total);
  }
};

/** Maps integers to their keys, and back. */
inline ulong integer_key(ulong bits, Layout layout) {
  return (bits & layout.element_bits) ^ layout.key_flip;
}

struct IntegerExtremum {
  typedef ulong Value;
  typedef Batch<uint, kPairWords> Total;
  enum : uint { kWords = kPairWords, kBytes = 0, kIsGated = 0 };

  static Total start() {
    return words_of(0u);
  }

  static Total
  with_entry(Total total, ulong x, ulong weight, uint, Layout layout) {
    return merged(total, words_of(integer_key(x * weight, layout)));
  }

  static Total merged(Total a, Total b) {
    return words_of(metal::max(value_of(a), value_of(b)));
  }

  static ulong result(Total total, Layout layout) {
    return integer_key(value_of(total), layout);
  }
};

// Its total is a SplitSum of keys, and then their number.
struct IntegerMean {
  typedef ulong Value;
  typedef Batch<uint, kIntegerMeanWords> Total;
  enum : uint { kWords = kIntegerMeanWords, kBytes = 0, kIsGated = 0 };

  static Total total_of(SplitSum sum, uint count) {
    Total total = {
        {low_word(sum.high),
         high_word(sum.high),
         low_word(sum.low),
         high_word(sum.low),
         count}};
    return total;
  }

  static SplitSum sum_of(Total total) {
    SplitSum sum = {value_of(total), value_of(total, 2u)};
    return sum;
  }

  static Total start() {
    return total_of(split_sum_of(0u), 0u);
  }

  static Total
  with_entry(Total total, ulong x, ulong weight, uint, Layout layout) {
    SplitSum term = split_sum_of(integer_key(x * weight, layout));
    return merged(total, total_of(term, 1u));
  }

  static Total merged(Total a, Total b) {
    return total_of(sum_of(a) + sum_of(b), a.items[4] + b.items[4]);
  }

  static ulong result(Total total, Layout layout) {
    uint count = total.items[4];
    ulong mean = mean_of(sum_of(total), metal::max(count, 1u));
    return count > 0u ? integer_key(mean, layout) : 0u;
  }
};

// Its total is an ordered key, and then the first entry that has it.
template <typename T>
struct FirstBest {
  typedef T Value;
  typedef Batch<uint, kFirstBestWords> Total;
  enum : uint { kWords = kFirstBestWords, kBytes = 0, kIsGated = 0 };

  static Total start() {
    Total total = {{0u, 0u, ~0u}};
    return total;
  }

  static Total with_entry(Total total, T x, T, uint entry, Layout layout) {
    ulong key;
    if constexpr (sizeof(T) == 8) {
      key = integer_key(x, layout);
    } else {
      uint bits = as_type<uint>(x) == 0x80000000u ? 0u : as_type<uint>(x);
      bool is_nan = bits << 1 > 0xff000000u;
      bool skips = is_nan && layout.winner == Winner::EntryIgnoringNans;
      uint own =
          is_nan ? ~0u : ordered_key(bits, FloatExtremum::ordering(layout));
      key = skips ? 0u : own;
      entry = skips ? ~0u : entry;
    }
    Total one = {{low_word(key), high_word(key), entry}};
    return merged(total, one);
  }

  static Total merged(Total a, Total b) {
    bool takes_b = value_of(b) > value_of(a) ||
        (value_of(b) == value_of(a) && b.items[2] < a.items[2]);
    SCATTER64_UNROLL
    for (uint word = 0; word < kWords; word++) {
      a.items[word] = takes_b ? b.items[word] : a.items[word];
    }
    return a;
  }

  static ulong result(Total total, Layout) {
    return ulong(long(as_type<int>(total.items[2])));
  }
};
