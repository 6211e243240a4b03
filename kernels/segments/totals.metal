// The ways to reduce one column of a segment. Each provides:
//
//   Values, Total, kWords         how to load elements, and a running total
//   start(layout)                 the total of no entries
//   with_entry(total, x, weight)  takes in one entry
//   merged(a, b)                  joins two totals
//   result(total, layout)         the bits of the element to store

#pragma once

#include "kernels/core/batch.metal"
#include "kernels/core/monoids.metal"
#include "kernels/segments/params.h"
#include "kernels/shared/ties.h"
#include "kernels/shared/wide_totals.h"

typedef const constant SegmentLayout& Shape;

inline uint element_bytes(Shape layout) {
  return layout.element_bytes[kSourceRows];
}

struct Float32Values {
  typedef float Value;

  template <typename At>
  static Batch<float, At::kCount> load(const device uchar* from, At at, Shape) {
    auto bits = load_batch<uint, uint>(from, at);
    Batch<float, At::kCount> floats;
    SCATTER64_UNROLL
    for (uint i = 0; i < At::kCount; i++) {
      floats.items[i] = as_type<float>(bits.items[i]);
    }
    return floats;
  }

  static void store(device uchar* to, uint at, uint bits, Shape) {
    reinterpret_cast<device uint*>(to)[at] = bits;
  }
};

struct FloatValues {
  typedef float Value;

  template <typename At>
  static Batch<float, At::kCount>
  load(const device uchar* from, At at, Shape layout) {
    if (layout.encoding == Encoding::Float32) {
      return Float32Values::load(from, at, layout);
    }
    auto bits = load_batch<uint, ushort>(from, at);
    Batch<float, At::kCount> floats;
    SCATTER64_UNROLL
    for (uint i = 0; i < At::kCount; i++) {
      floats.items[i] = decode_float(bits.items[i], layout.encoding);
    }
    return floats;
  }

  static void store(device uchar* to, uint at, uint bits, Shape layout) {
    store_element(to, at, element_bytes(layout), bits);
  }
};

/** Extended with zeros. */
struct IntegerValues {
  typedef ulong Value;

  template <typename At>
  static Batch<ulong, At::kCount>
  load(const device uchar* from, At at, Shape layout) {
    switch (element_bytes(layout)) {
      case 8:
        return load_batch<ulong, ulong>(from, at);
      case 4:
        return load_batch<ulong, uint>(from, at);
      case 2:
        return load_batch<ulong, ushort>(from, at);
      default:
        return load_batch<ulong, uchar>(from, at);
    }
  }

  static void store(device uchar* to, uint at, ulong bits, Shape layout) {
    store_element(to, at, element_bytes(layout), bits);
  }
};

/** With no weights it keeps the bits, which a GPU's product might flush. */
inline float times(float x, float weight, Shape layout, SegmentInput weights) {
  return layout.element_bytes[weights] != 0u ? x * weight : x;
}

// A term meets at most 255 roundings in the tail and in each level of pieces,
// and 64 in the top level that 2^30 entries need. With its product's, that is
// 830. The documented bound of 1e-4 allows 838, even if each is toward zero.
template <bool IsGated>
struct Float32Sum {
  typedef Float32Values Values;
  typedef Batch<uint, kSingleWord> Total;
  enum : uint { kWords = kSingleWord, kIsGated = IsGated };

  static Total total_of(float sum) {
    Total total = {{as_type<uint>(sum)}};
    return total;
  }

  static Total start(Shape) {
    return total_of(0.0f);
  }

  static Total with_entry(Total total, float x, float weight, Shape) {
    return total_of(metal::fma(x, weight, as_type<float>(total.items[0])));
  }

  static Total merged(Total a, Total b) {
    return total_of(as_type<float>(a.items[0]) + as_type<float>(b.items[0]));
  }

  static uint result(Total total, Shape) {
    return total.items[0];
  }
};

/** Whether an entry gave its segment the maximum or minimum. */
inline bool passes_gate(float source, float weight, float best, Shape layout) {
  return numbers_tie(
      as_type<uint>(times(source, weight, layout, kGateWeights)),
      as_type<uint>(best),
      tie_rule<uint>(Encoding::Float32, 4u));
}

// For a mean, and for a sum in half precision. Its last word counts the terms.
// Subnormals go in and out through integers, as a GPU may flush them.
struct ScaledFloatSum {
  typedef FloatValues Values;
  typedef Batch<uint, kScaledSumWords> Total;
  typedef ScaledSum<float> Sum;
  enum : uint { kWords = kScaledSumWords, kIsGated = 0 };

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

  static Total start(Shape) {
    return total_of(Sum::zero(), 0u);
  }

  static Total with_entry(Total total, float x, float weight, Shape layout) {
    x = times(x, weight, layout, kWeights);
    Sum sum = Sum::with_room_for(x, sum_of(total));
    uint magnitude = as_type<uint>(x) & 0x7fffffffu;
    float term = magnitude < 1u << 23
        ? metal::copysign(float(magnitude) * least(sum), x)
        : x * sum.scale;
    return total_of(Sum::with_scaled(term, sum), total.items[3] + 1u);
  }

  static Total merged(Total a, Total b) {
    return total_of(Sum::merged(sum_of(a), sum_of(b)), a.items[3] + b.items[3]);
  }

  static uint result(Total total, Shape layout) {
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
  typedef FloatValues Values;
  typedef Batch<uint, kSingleWord> Total;
  enum : uint { kWords = kSingleWord, kIsGated = 0 };

  static Ordering ordering(Shape layout) {
    bool is_maximum = layout.reduction == SegmentReduction::Maximum;
    return ordering_for(
        is_maximum ? Reduction::Maximum : Reduction::Minimum,
        Encoding::Float32);
  }

  static Total start(Shape) {
    Total total = {{0u}};
    return total;
  }

  static Total with_entry(Total total, float x, float weight, Shape layout) {
    uint bits = as_type<uint>(times(x, weight, layout, kWeights));
    Total own = {{ordered_key(bits, ordering(layout))}};
    return merged(total, own);
  }

  static Total merged(Total a, Total b) {
    a.items[0] = metal::max(a.items[0], b.items[0]);
    return a;
  }

  static uint result(Total total, Shape layout) {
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
  typedef IntegerValues Values;
  typedef Batch<uint, kPairWords> Total;
  enum : uint { kWords = kPairWords, kIsGated = 0 };

  static Total start(Shape) {
    return words_of(0u);
  }

  static Total with_entry(Total total, ulong x, ulong weight, Shape) {
    return words_of(value_of(total) + x * weight);
  }

  static Total merged(Total a, Total b) {
    return words_of(value_of(a) + value_of(b));
  }

  static ulong result(Total total, Shape) {
    return value_of(total);
  }
};

/** Maps integers to unsigned ones, and back. The greater wins a minimum too. */
inline ulong integer_key(ulong bits, Shape layout) {
  uint bytes = element_bytes(layout);
  ulong flip = layout.reduction == SegmentReduction::Minimum
      ? bits_of_greatest(layout.encoding, bytes)
      : bits_of_least(layout.encoding, bytes);
  return (bits & all_bits(bytes)) ^ flip;
}

struct IntegerExtremum {
  typedef IntegerValues Values;
  typedef Batch<uint, kPairWords> Total;
  enum : uint { kWords = kPairWords, kIsGated = 0 };

  static Total start(Shape) {
    return words_of(0u);
  }

  static Total with_entry(Total total, ulong x, ulong weight, Shape layout) {
    return merged(total, words_of(integer_key(x * weight, layout)));
  }

  static Total merged(Total a, Total b) {
    return words_of(metal::max(value_of(a), value_of(b)));
  }

  static ulong result(Total total, Shape layout) {
    return integer_key(value_of(total), layout);
  }
};

// Its total is a SplitSum of keys, and then their number.
struct IntegerMean {
  typedef IntegerValues Values;
  typedef Batch<uint, kIntegerMeanWords> Total;
  enum : uint { kWords = kIntegerMeanWords, kIsGated = 0 };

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

  static Total start(Shape) {
    return total_of(split_sum_of(0u), 0u);
  }

  static Total with_entry(Total total, ulong x, ulong weight, Shape layout) {
    SplitSum term = split_sum_of(integer_key(x * weight, layout));
    return merged(total, total_of(term, 1u));
  }

  static Total merged(Total a, Total b) {
    return total_of(sum_of(a) + sum_of(b), a.items[4] + b.items[4]);
  }

  static ulong result(Total total, Shape layout) {
    uint count = total.items[4];
    ulong mean = mean_of(sum_of(total), metal::max(count, 1u));
    return count > 0u ? integer_key(mean, layout) : 0u;
  }
};
