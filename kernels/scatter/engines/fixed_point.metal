// The fixed-point engine, for the float sums and means that float32 atomics
// could not keep accurate or repeatable. It adds floats as the wide integers of
// shared/fixed_point.h.
//
// A term's *level key* is a word that sorts as its level does, and is cheaper
// to compute. Each slot has a cell in scratch, which is a level key and then an
// integer. The passes are FindLevel, AddFixedPoint and round_fixed_point.
//
// Invariant: after the first pass, a cell's key is 0 if no update can change
// its slot. Otherwise it is the greatest key of the operand and the updates. It
// never changes again, so all threads scale a slot's terms alike.

#pragma once

#include "kernels/core/wide_sum.metal"
#include "kernels/scatter/launch/reduce.metal"
#include "kernels/shared/fixed_point.h"

// The top word of a float, with the sign moved to the bottom and inverted. So
// the exponent comes first, and the key of -0 is 0.
inline uint level_key(uint term) {
  return (term << 1 | term >> 31) ^ 1u;
}

// The low word matters only to tell a NaN from an infinity, or a subnormal from
// a zero.
inline uint level_key(ulong term) {
  return level_key(high_word(term) | uint(low_word(term) != 0u));
}

/** The top word of a term with that key. */
inline uint term_of(uint key) {
  return key >> 1 | ~key << 31;
}

// A format says how a slot is read and written. To the hash table, it is the
// kind of cell.

struct Fixed64 {
  typedef FixedPoint64 Scale;
  typedef WideSum<kFixed64Words> Sum;
  enum : uint { kWords = 1u + kFixed64Words, kExponentBits = 11 };

  static uint level_of(uint key) {
    return Scale::level_of(from_words(0u, term_of(key)));
  }

  template <typename Offset>
  static ulong load(Encoding, const device uchar* slots, Offset slot) {
    return load_element(slots, slot, 8u);
  }

  template <typename Offset>
  static void store(Encoding, device uchar* slots, Offset slot, ulong bits) {
    store_element(slots, slot, 8u, bits);
  }

  static ulong rounded(Encoding, Sum::Value sum, uint top, ulong count) {
    return Scale::to_float<Binary64>(sum, top, count);
  }
};

// For float32, float16 and bfloat16.
struct Fixed32 {
  typedef FixedPoint32 Scale;
  typedef WideSum<kFixed32Words> Sum;
  enum : uint { kWords = 1u + kFixed32Words, kExponentBits = 8 };

  static uint level_of(uint key) {
    return Scale::level_of(term_of(key));
  }

  template <typename Offset>
  static uint load(Encoding encoding, const device uchar* slots, Offset slot) {
    return encoding == Encoding::Float32
        ? uint(load_element(slots, slot, 4u))
        : as_type<uint>(
              decode_float(uint(load_element(slots, slot, 2u)), encoding));
  }

  template <typename Offset>
  static void
  store(Encoding encoding, device uchar* slots, Offset slot, uint bits) {
    store_element(slots, slot, encoding == Encoding::Float32 ? 4u : 2u, bits);
  }

  static uint
  rounded(Encoding encoding, Sum::Value sum, uint top, ulong count) {
    Scale::Quotient quotient = Scale::quotient_of(sum, top, count);
    switch (encoding) {
      case Encoding::Float16:
        return Scale::rounded<Binary16>(quotient);
      case Encoding::BFloat16:
        return Scale::rounded<BFloat16>(quotient);
      default:
        return Scale::rounded<Binary32>(quotient);
    }
  }
};

// These two are reducing actions, whose cells are the table.
template <typename Format, typename Source>
struct FindLevel {
  typedef Source Values;
  typedef MaxMonoid Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset, typename Bits>
  static uint value(Arrays arrays, Site<Offset>, Bits bits) {
    // In a mean even -0 changes its slot, as it adds to the count.
    return metal::max(
        level_key(as_term(arrays.updates, bits)),
        arrays.updates.operation->is_mean);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint key) {
    device metal::atomic_uint* greatest = find_cell<Format>(arrays.cells, slot);
    if (key > load_word(greatest)) {
      uint own = level_key(
          Format::load(
              arrays.updates.operation->encoding, arrays.result, slot));
      metal::atomic_fetch_max_explicit(greatest, metal::max(key, own), RELAXED);
    }
  }
};

template <typename Format, typename Source>
struct AddFixedPoint {
  typedef Source Values;
  typedef typename Format::Sum Monoid;
  typedef typename Monoid::Value Value;
  enum : bool { kIsBatched = sizeof(typename Source::Value) == 4 };

  template <typename Offset, typename Bits>
  static Value value(Arrays arrays, Site<Offset> site, Bits bits) {
    // Nothing writes a key in this dispatch, so a plain read is safe.
    uint key = *reinterpret_cast<const device uint*>(
        find_cell<Format>(arrays.cells, site.slot));
    // This is the level, except that infinities and NaN share one.
    uint top = metal::max(key >> (32u - Format::kExponentBits), 1u);
    return Format::Scale::to_integer(as_term(arrays.updates, bits), top);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, Value sum) {
    Monoid::accumulate(find_cell<Format>(arrays.cells, slot) + 1, sum);
  }
};

// Adds the operand to each total, and rounds it. Only a mean reads `counts`.
template <typename Format, typename Offset>
inline void round_cells(
    device uchar* result,
    Table table,
    const constant Operation& operation,
    const device uint* counts,
    const constant MeanParams& mean,
    Items<Offset> cells) {
  for (Offset i = cells.first; i < cells.end; i += kSimdWidth) {
    device metal::atomic_uint* cell = cell_at<Format>(table, i);
    uint key = load_word(cell);
    if (key == 0u) {
      continue;
    }
    uint top = Format::level_of(key);
    Offset slot = slot_of_cell<Format>(table, i);
    auto own = Format::load(operation.encoding, result, slot);
    auto sum = Format::Sum::combine(
        Format::Sum::read(cell + 1), Format::Scale::to_integer(own, top));
    ulong count = 1u;
    if (operation.is_mean != 0u) {
      count = ulong(counts[slot / Offset(mean.slots_per_count)]) +
          mean.counts_operand;
    }
    Format::store(
        operation.encoding,
        result,
        slot,
        Format::rounded(operation.encoding, sum, top, count));
  }
}

template <typename Format, typename Offset>
[[kernel]] void round_fixed_point(
    device uchar* result [[buffer(0)]],
    device uchar* memory [[buffer(1)]],
    const constant TableParams& params [[buffer(2)]],
    const constant Operation& operation [[buffer(3)]],
    const device uint* counts [[buffer(4)]],
    const constant MeanParams& mean [[buffer(5)]],
    GRID_ARGUMENTS) {
  Items<Offset> cells = items_of<Offset>(GRID);
  // A plain table gets a loop of its own, with no code for hashing.
  if (params.bits == 0u) {
    Table plain = {memory, &params, 0u};
    round_cells<Format>(result, plain, operation, counts, mean, cells);
  } else {
    round_cells<Format>(
        result, table_of(memory, params), operation, counts, mean, cells);
  }
}
