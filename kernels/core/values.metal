// The sources of a kernel's values. Each has a type Value and a function
// load(updates, offsets) that gives a batch of them. A kernel takes one as a
// template argument.

#pragma once

#include "kernels/core/batch.metal"
#include "kernels/shared/soft_float.h"

struct Updates {
  const device uchar* data;
  const constant Operation* operation;
};

/** Whether it can load more than one at a time. */
template <typename Values>
inline bool loads_batches(Values, Updates) {
  return true;
}

template <typename Values, typename Offset>
inline typename Values::Value load_one(Updates updates, Offset at) {
  return Values::load(updates, one_offset(at)).items[0];
}

/** For an action that needs only the place of each update. */
struct Unread {
  typedef uint Value;

  template <typename At>
  static Batch<uint, At::kCount> load(Updates, At) {
    Batch<uint, At::kCount> zeros = {};
    return zeros;
  }
};

/** The bits as they are: 64 of them, or up to 32 extended with zeros. */
template <typename T>
struct Stored {
  typedef T Value;
  enum : uint { kIsWidened = 0 };

  template <typename At>
  static Batch<T, At::kCount> load(Updates updates, At at) {
    if constexpr (sizeof(T) == 4) {
      // With the widest case first, Mesa's code for a sum is a sixth longer.
      uint bytes = updates.operation->update_bytes;
      if (bytes == 1u) {
        return load_batch<T, uchar>(updates.data, at);
      } else if (bytes == 2u) {
        return load_batch<T, ushort>(updates.data, at);
      }
    }
    return load_batch<T, T>(updates.data, at);
  }
};

/** An integer of 32 bits or less, as the wider unsigned T that it wraps to. */
template <typename T>
struct Widened {
  typedef T Value;
  enum : uint { kIsWidened = 1 };

  template <typename At>
  static Batch<T, At::kCount> load(Updates updates, At at) {
    const constant Operation& operation = *updates.operation;
    uint is_signed = uint(operation.update_encoding == Encoding::Signed);
    uint sign = is_signed << (8u * operation.update_bytes - 1u);
    Batch<uint, At::kCount> narrow = Stored<uint>::load(updates, at);
    Batch<T, At::kCount> wide;
    SCATTER64_UNROLL
    for (uint i = 0; i < At::kCount; i++) {
      wide.items[i] = T(narrow.items[i] ^ sign) - T(sign);
    }
    return wide;
  }
};

/** A float of 32 bits or less, or an integer of 16 or less. Each is exact. */
struct AsFloat32 {
  typedef uint Value;

  template <typename At>
  static Batch<uint, At::kCount> load(Updates updates, At at) {
    Encoding encoding = updates.operation->update_encoding;
    if (encoding == Encoding::Float32) {
      return load_batch<uint, uint>(updates.data, at);
    }
    Batch<uint, At::kCount> batch;
    if (is_float(encoding)) {
      batch = load_batch<uint, ushort>(updates.data, at);
      SCATTER64_UNROLL
      for (uint i = 0; i < At::kCount; i++) {
        batch.items[i] = as_type<uint>(decode_float(batch.items[i], encoding));
      }
    } else {
      batch = Widened<uint>::load(updates, at);
      SCATTER64_UNROLL
      for (uint i = 0; i < At::kCount; i++) {
        batch.items[i] = as_type<uint>(float(as_type<int>(batch.items[i])));
      }
    }
    return batch;
  }
};

inline ulong widened_integer(ulong sign, ulong magnitude) {
  int exponent = Binary64::kBias + Binary64::kPoint;
  return magnitude == 0u ? 0u : Binary64::rounded(sign, magnitude, exponent);
}

inline ulong widened(ulong bits, const constant Operation& operation) {
  ulong top = ulong(1) << (8u * operation.update_bytes - 1u);
  switch (operation.update_encoding) {
    case Encoding::Float16:
      return to_binary64<Binary16>(uint(bits));
    case Encoding::BFloat16:
      return to_binary64<BFloat16>(uint(bits));
    case Encoding::Float32:
    case Encoding::Complex64:
      return to_binary64<Binary32>(uint(bits));
    default:
      return operation.update_encoding == Encoding::Signed && bits >= top
          ? widened_integer(Binary64::sign_bit(), 2u * top - bits)
          : widened_integer(0u, bits);
  }
}

/** The bits of a float64, from any dtype. */
struct AsFloat64 {
  typedef ulong Value;

  template <typename At>
  static Batch<ulong, At::kCount> load(Updates updates, At at) {
    const constant Operation& operation = *updates.operation;
    if constexpr (At::kCount == 1u) {
      if (operation.update_encoding != Encoding::Float64) {
        ulong bits =
            load_element(updates.data, at.first, operation.update_bytes);
        Batch<ulong, 1> one = {{widened(bits, operation)}};
        return one;
      }
    }
    return Stored<ulong>::load(updates, at);
  }
};

// The code to widen is too long to repeat.
inline bool loads_batches(AsFloat64, Updates updates) {
  return updates.operation->update_encoding == Encoding::Float64;
}

/** The bits of a float, negated if the call subtracts. */
template <typename Bits>
inline Bits as_term(Updates updates, Bits bits) {
  return bits ^ Bits(updates.operation->sign_flip) << (8u * sizeof(Bits) - 32u);
}
