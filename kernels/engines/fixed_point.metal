// The fixed-point engine, for the float sums and means that float32 atomics
// could not keep accurate or repeatable. It adds floats as the wide integers of
// shared/fixed_point.h.
//
// Each slot has a cell in scratch, which is a level and then an integer. The
// passes are FindLevel, AddFixedPoint and RoundFixedPoint.
//
// Invariant: after the first pass, a cell's level is 0 if no update can change
// its slot. Otherwise it is the greatest level of the operand and the updates.
// It never changes again, so all threads scale a slot's terms alike.

#pragma once

#include "kernels/algorithms/hash_table.metal"
#include "kernels/core/updates.metal"
#include "kernels/core/wide_sum.metal"
#include "kernels/shared/fixed_point.h"

// A format says how the updates and the slots are read, and how a slot is
// written. To the hash table, it is the kind of cell.

struct Fixed64 {
  typedef FixedPoint64 Scale;
  typedef WideSum<kFixed64Words> Sum;
  enum : uint { kWords = 1u + kFixed64Words };

  template <typename Offset>
  static ulong term(Arrays arrays, Offset at) {
    ulong negates = arrays.operation->reduction == Reduction::Subtract;
    return load_float64_update(arrays, at) ^ negates << 63;
  }

  template <typename Offset>
  static ulong load(Arrays, const device uchar* slots, Offset slot) {
    return load_element(slots, slot, 8u);
  }

  static ulong rounded(Arrays, Sum::Value sum, uint top, ulong count) {
    return Scale::to_float<Binary64>(sum, top, count);
  }
};

// For float32, float16 and bfloat16.
struct Fixed32 {
  typedef FixedPoint32 Scale;
  typedef WideSum<kFixed32Words> Sum;
  enum : uint { kWords = 1u + kFixed32Words };

  template <typename Offset>
  static uint term(Arrays arrays, Offset at) {
    return load_float_term(arrays, at);
  }

  template <typename Offset>
  static uint load(Arrays arrays, const device uchar* slots, Offset slot) {
    Encoding encoding = arrays.operation->encoding;
    return encoding == Encoding::Float32
        ? uint(load_element(slots, slot, 4u))
        : as_type<uint>(
              decode_float(uint(load_element(slots, slot, 2u)), encoding));
  }

  static uint rounded(Arrays arrays, Sum::Value sum, uint top, ulong count) {
    switch (arrays.operation->encoding) {
      case Encoding::Float16:
        return Scale::to_float<Binary16>(sum, top, count);
      case Encoding::BFloat16:
        return Scale::to_float<BFloat16>(sum, top, count);
      default:
        return Scale::to_float<Binary32>(sum, top, count);
    }
  }
};

// A reducing action. Its target is the table, and its lookup is the operand.
template <typename Format>
struct FindLevel {
  typedef MaxMonoid Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    // In a mean even -0 changes its slot, as it adds to the count.
    return metal::max(
        Format::Scale::level_of(Format::term(arrays, site.update)),
        arrays.operation->mean.is_mean);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint level) {
    device metal::atomic_uint* top =
        scratch_cell<Format>(arrays, arrays.target, slot);
    if (level > load_word(top)) {
      uint own =
          Format::Scale::level_of(Format::load(arrays, arrays.lookup, slot));
      metal::atomic_fetch_max_explicit(top, metal::max(level, own), RELAXED);
    }
  }
};

// A reducing action, whose target is the table.
template <typename Format>
struct AddFixedPoint {
  typedef typename Format::Sum Monoid;
  typedef typename Monoid::Value Value;

  template <typename Offset>
  static Value value(Arrays arrays, Site<Offset> site) {
    uint top = 0u;
    // A dropped update has no cell, and the table may have no room for one.
    if (site.is_kept) {
      // Nothing writes a level in this dispatch, so a plain read is safe.
      top = *reinterpret_cast<const device uint*>(
          scratch_cell<Format>(arrays, arrays.target, site.slot));
    }
    return Format::Scale::to_integer(Format::term(arrays, site.update), top);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, Value sum) {
    Monoid::accumulate(
        scratch_cell<Format>(arrays, arrays.target, slot) + 1, sum);
  }
};

// A direct action, whose sites are the cells of the table. In a mean, its
// lookup has the count of each slot's updates.
template <typename Format>
struct RoundFixedPoint {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    typedef typename Format::Sum Sum;
    device metal::atomic_uint* cell =
        cell_at<Format>(arrays, arrays.scratch, site.slot);
    uint top = load_word(cell);
    if (top == 0u) {
      return;
    }
    Offset slot = slot_of_cell<Format>(arrays, arrays.scratch, site.slot);
    typename Sum::Value sum = Sum::combine(
        Sum::read(cell + 1),
        Format::Scale::to_integer(
            Format::load(arrays, arrays.target, slot), top));
    const constant MeanParams& mean = arrays.operation->mean;
    ulong count = 1u;
    if (mean.is_mean != 0u) {
      Offset row = slot / Offset(mean.slots_per_count);
      count = load_element(arrays.lookup, row, 4u) + mean.counts_operand;
    }
    store_element(
        arrays.target,
        slot,
        arrays.operation->element_bytes,
        Format::rounded(arrays, sum, top, count));
  }
};
