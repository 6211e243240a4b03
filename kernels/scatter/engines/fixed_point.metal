// The fixed-point engine, for the float sums and means that float32 atomics
// could not keep accurate or repeatable. It adds floats as the wide integers of
// shared/fixed_point.h.
//
// Each slot has a cell in scratch, which is a level and then an integer. The
// passes are FindLevel, AddFixedPoint and round_fixed_point.
//
// Invariant: after the first pass, a cell's level is 0 if no update can change
// its slot. Otherwise it is the greatest level of the operand and the updates.
// It never changes again, so all threads scale a slot's terms alike.

#pragma once

#include "kernels/core/wide_sum.metal"
#include "kernels/scatter/launch/reduce.metal"
#include "kernels/shared/fixed_point.h"

// A format says how a slot is read and written. To the hash table, it is the
// kind of cell.

struct Fixed64 {
  typedef FixedPoint64 Scale;
  typedef WideSum<kFixed64Words> Sum;
  enum : uint { kWords = 1u + kFixed64Words };

  template <typename Offset>
  static ulong load(Encoding, const device uchar* slots, Offset slot) {
    return load_element(slots, slot, 8u);
  }

  static ulong rounded(Encoding, Sum::Value sum, uint top, ulong count) {
    return Scale::to_float<Binary64>(sum, top, count);
  }
};

// For float32, float16 and bfloat16.
struct Fixed32 {
  typedef FixedPoint32 Scale;
  typedef WideSum<kFixed32Words> Sum;
  enum : uint { kWords = 1u + kFixed32Words };

  template <typename Offset>
  static uint load(Encoding encoding, const device uchar* slots, Offset slot) {
    return encoding == Encoding::Float32
        ? uint(load_element(slots, slot, 4u))
        : as_type<uint>(
              decode_float(uint(load_element(slots, slot, 2u)), encoding));
  }

  static uint
  rounded(Encoding encoding, Sum::Value sum, uint top, ulong count) {
    switch (encoding) {
      case Encoding::Float16:
        return Scale::to_float<Binary16>(sum, top, count);
      case Encoding::BFloat16:
        return Scale::to_float<BFloat16>(sum, top, count);
      default:
        return Scale::to_float<Binary32>(sum, top, count);
    }
  }
};

// These two are reducing actions, whose cells are the table.
template <typename Format, typename Values>
struct FindLevel {
  typedef MaxMonoid Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    // In a mean even -0 changes its slot, as it adds to the count.
    return metal::max(
        Format::Scale::level_of(load_term<Values>(arrays.updates, site.update)),
        arrays.updates.operation->is_mean);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint level) {
    device metal::atomic_uint* top = find_cell<Format>(arrays.cells, slot);
    if (level > load_word(top)) {
      uint own = Format::Scale::level_of(
          Format::load(
              arrays.updates.operation->encoding, arrays.operand, slot));
      metal::atomic_fetch_max_explicit(top, metal::max(level, own), RELAXED);
    }
  }
};

template <typename Format, typename Values>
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
          find_cell<Format>(arrays.cells, site.slot));
    }
    return Format::Scale::to_integer(
        load_term<Values>(arrays.updates, site.update), top);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, Value sum) {
    Monoid::accumulate(find_cell<Format>(arrays.cells, slot) + 1, sum);
  }
};

// Adds the operand to each total, and rounds it. Only a mean reads `counts`.
template <typename Format, typename Offset>
[[kernel]] void round_fixed_point(
    device uchar* result [[buffer(0)]],
    device uchar* memory [[buffer(1)]],
    const constant TableParams& params [[buffer(2)]],
    const constant Operation& operation [[buffer(3)]],
    const device uint* counts [[buffer(4)]],
    const constant MeanParams& mean [[buffer(5)]],
    GRID_ARGUMENTS) {
  Table table = {memory, &params};
  Items<Offset> cells = items_of<Offset>(GRID);
  for (Offset i = cells.first; i < cells.end; i += kSimdWidth) {
    device metal::atomic_uint* cell = cell_at<Format>(table, i);
    uint top = load_word(cell);
    if (top == 0u) {
      continue;
    }
    Offset slot = slot_of_cell<Format>(table, i);
    auto own = Format::load(operation.encoding, result, slot);
    auto sum = Format::Sum::combine(
        Format::Sum::read(cell + 1), Format::Scale::to_integer(own, top));
    ulong count = 1u;
    if (operation.is_mean != 0u) {
      count = ulong(counts[slot / Offset(mean.slots_per_count)]) +
          mean.counts_operand;
    }
    ulong bits = Format::rounded(operation.encoding, sum, top, count);
    store_element(result, slot, operation.element_bytes, bits);
  }
}
