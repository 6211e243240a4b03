// The ways to reduce the columns of a segment. Each provides:
//
//   Element, Total                       what is stored, and a running total
//   kLanes                               the most totals in a vector
//   start()                              the total of no entries
//   with_entry<size>(totals, x, weight)  takes in `size` columns of one entry
//   merged(a, b)                         joins two totals
//   result<size>(totals, count)          what to store

#pragma once

#include "kernels/shared/ordered_key.h"
#include "kernels/shared/segments.h"
#include "kernels/shared/wide_totals.h"
#include "mlx_scatter64/backend/cpu/segments/lanes.h"

namespace mlx_scatter64::cpu {

// With totals of float32, a term meets at most kWindow roundings in its window,
// and a few dozen after that.
template <typename T, typename Wide, bool is_gated = false>
struct FloatSum {
  using Element = T;
  using Total = Wide;
  static constexpr int64_t kLanes = kVectorBytes / sizeof(Total);
  static constexpr bool kIsGated = is_gated;

  explicit FloatSum(const SegmentLayout& layout)
      : is_mean(layout.reduction == SegmentReduction::Mean) {}

  static Total start() {
    return 0;
  }

  template <int64_t size>
  SCATTER64_INLINE auto with_entry(auto totals, auto x, Total weight) const {
    return totals + converted<Total, size>(x) * weight;
  }

  static Total merged(Total a, Total b) {
    return a + b;
  }

  template <int64_t size>
  SCATTER64_INLINE auto result(auto totals, int64_t count) const {
    if (!std::is_same_v<T, Total> && is_mean) {
      totals /= Total(std::max<int64_t>(count, 1));
    }
    if constexpr (kIsHalf<T>) {
      // A total that float32 cannot hold gets an odd last bit there. It is then
      // never taken for a tie when it is rounded again.
      constexpr uint64_t kLost = (1 << 29) - 1;
      auto bits = std::bit_cast<Lanes<uint64_t, size>>(totals);
      totals = std::bit_cast<decltype(totals)>(
          (bits | ((bits & kLost) + kLost)) & ~kLost);
    }
    return converted<Single<T>, size>(totals);
  }

  bool is_mean;
};

struct Float64Mean {
  using Element = double;
  using Total = ScaledSum<double>;
  static constexpr int64_t kLanes = 1;

  explicit Float64Mean(const SegmentLayout&) {}

  static Total start() {
    return Total::zero();
  }

  template <int64_t>
  Total with_entry(Total total, double x, double weight) const {
    total = Total::with_room_for(x * weight, total);
    return Total::with_scaled(x * weight * total.scale, total);
  }

  static constexpr auto merged = Total::merged;

  template <int64_t>
  double result(Total total, int64_t count) const {
    return Total::scaled_quotient(total, std::max<int64_t>(count, 1)) /
        total.scale;
  }
};

// For a reduction whose total is the greatest unsigned key so far.
template <typename Key>
struct GreatestKey {
  using Total = Key;
  static constexpr int64_t kLanes = kVectorBytes / sizeof(Key);

  static Key start() {
    return 0;
  }

  template <typename V>
  SCATTER64_INLINE static V merged(V a, V b) {
    return a > b ? a : b;
  }
};

// Its total is an ordered key, as in kernels/shared/ordered_key.h. Rounding
// keeps the order, so the products of halves are compared as float32.
template <
    typename T,
    typename Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>
struct FloatExtremum : GreatestKey<Key> {
  using Element = T;
  static constexpr int kTopBit = 8 * sizeof(Key) - 1;
  static constexpr Key kSign = Key{1} << kTopBit;
  static constexpr Key kNans = ~kSign ^ std::bit_cast<Key>(Single<T>(INFINITY));

  explicit FloatExtremum(const SegmentLayout& layout)
      : flip(layout.reduction == SegmentReduction::Maximum ? kSign : ~kSign) {}

  SCATTER64_INLINE static auto flipped_if_negative(auto bits) {
    return bits ^ (-(bits >> kTopBit) >> 1);
  }

  template <int64_t size>
  SCATTER64_INLINE auto with_entry(auto totals, auto x, Single<T> weight)
      const {
    auto bits = std::bit_cast<Lanes<Key, size>>(x * weight);
    return this->merged(totals, (flipped_if_negative(bits) ^ flip) - kNans);
  }

  template <int64_t size>
  SCATTER64_INLINE auto result(auto totals, int64_t) const {
    return std::bit_cast<Lanes<Single<T>, size>>(
        flipped_if_negative((totals + kNans) ^ flip));
  }

  Key flip;
};

// The rest take integers as unsigned.

template <typename T>
struct IntegerTerms {
  using Element = T;

  IntegerTerms(const SegmentLayout& layout)
      : has_weights(layout.element_bytes[kWeights] > 0),
        flip(layout.key_flip) {}

  // Vectors have no quick 64-bit product.
  template <typename V>
  SCATTER64_INLINE V times(V x, T weight) const {
    if constexpr (std::is_integral_v<V>) {
      return 1u * x * weight;
    } else {
      return has_weights ? x * weight : x;
    }
  }

  bool has_weights;
  T flip;
};

template <typename T>
struct IntegerSum : IntegerTerms<T> {
  using IntegerTerms<T>::IntegerTerms;
  using Total = T;
  static constexpr int64_t kLanes = kVectorBytes / sizeof(T);

  static T start() {
    return 0;
  }

  template <int64_t, typename V>
  SCATTER64_INLINE V with_entry(V totals, V x, T weight) const {
    return totals + this->times(x, weight);
  }

  static T merged(T a, T b) {
    return a + b;
  }

  template <int64_t, typename V>
  SCATTER64_INLINE V result(V totals, int64_t) const {
    return totals;
  }
};

template <typename T>
struct IntegerExtremum : IntegerTerms<T>, GreatestKey<T> {
  using IntegerTerms<T>::IntegerTerms;

  template <int64_t, typename V>
  SCATTER64_INLINE V with_entry(V totals, V x, T weight) const {
    return this->merged(totals, V(this->times(x, weight) ^ this->flip));
  }

  template <int64_t, typename V>
  SCATTER64_INLINE V result(V totals, int64_t) const {
    return totals ^ this->flip;
  }
};

template <typename T>
struct IntegerAverage : IntegerTerms<T> {
  using IntegerTerms<T>::IntegerTerms;
  using Total = SplitSum;
  static constexpr int64_t kLanes = 1;

  static Total start() {
    return {};
  }

  template <int64_t>
  Total with_entry(Total total, T x, T weight) const {
    return total + split_sum_of(T(this->times(x, weight) ^ this->flip));
  }

  static Total merged(Total a, Total b) {
    return a + b;
  }

  template <int64_t>
  T result(Total total, int64_t count) const {
    return count > 0 ? mean_of(total, count) ^ this->flip : 0;
  }
};

// The next two are for an argmax or an argmin. They take an entry's number in
// place of its weight.

// For floats of up to 32 bits. A total has an ordered key in its high word, and
// below it the inverted entry. Only a NaN that is left out has a key of 0.
template <typename T>
struct FirstBestFloat : GreatestKey<uint64_t> {
  using Element = T;
  using Keys = FloatExtremum<float>;
  static constexpr bool kFindsEntries = true;

  explicit FirstBestFloat(const SegmentLayout& layout)
      : flip(Keys(layout).flip),
        nan_key(layout.winner == Winner::Entry ? UINT32_MAX : 0) {}

  template <int64_t size>
  SCATTER64_INLINE auto with_entry(auto totals, auto x, uint32_t entry) const {
    // Adding 0 turns -0 into +0, so that zeros tie.
    auto bits = std::bit_cast<Lanes<uint32_t, size>>(x + 0.f);
    auto keys =
        x == x ? Keys::flipped_if_negative(bits) ^ flip : (bits & 0) + nan_key;
    return merged(totals, converted<Total, size>(keys) << 32 | Total{~entry});
  }

  template <int64_t size>
  SCATTER64_INLINE auto result(auto totals, int64_t) const {
    return converted<int64_t, size>(
        totals >> 32 == 0 ? totals | UINT64_MAX : ~totals & UINT32_MAX);
  }

  uint32_t flip;
  uint32_t nan_key;
};

// For integers and float64.
template <typename T>
struct FirstBest {
  using Element = T;
  struct Total {
    uint64_t key;
    uint64_t entry;
  };
  using Keys = FloatExtremum<double>;
  static constexpr int64_t kLanes = 1;
  static constexpr bool kFindsEntries = true;

  explicit FirstBest(const SegmentLayout& layout)
      : flip(std::is_integral_v<T> ? layout.key_flip : Keys(layout).flip),
        skips_nans(layout.winner == Winner::EntryIgnoringNans) {}

  static Total start() {
    return {0, UINT64_MAX};
  }

  template <int64_t>
  Total with_entry(Total total, T x, uint32_t entry) const {
    if constexpr (std::is_integral_v<T>) {
      return merged(total, {x ^ flip, entry});
    } else if (x == x) {
      auto bits = std::bit_cast<uint64_t>(x + 0.0);
      return merged(total, {Keys::flipped_if_negative(bits) ^ flip, entry});
    } else {
      return skips_nans ? total : merged(total, {UINT64_MAX, entry});
    }
  }

  // With a mask, as a branch would often be mispredicted.
  static Total merged(Total a, Total b) {
    uint64_t takes_b =
        -uint64_t((b.key > a.key) | ((b.key == a.key) & (b.entry < a.entry)));
    return {std::max(a.key, b.key), a.entry ^ ((a.entry ^ b.entry) & takes_b)};
  }

  template <int64_t>
  int64_t result(Total total, int64_t) const {
    return total.entry;
  }

  uint64_t flip;
  bool skips_nans;
};

} // namespace mlx_scatter64::cpu
