// The engine for updates that share no slot: load, combine, store.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"
#include "kernels/shared/fixed_order.h"

inline ulong rank_of_element(ulong bits, const constant Operation& operation) {
  if (operation.element_bytes == 8u && is_float(operation.encoding)) {
    return rank_of_pair(bits, operation.reduction, operation.encoding);
  }
  ulong top = bits << (64u - 8u * operation.element_bytes);
  Ranking ranking = ranking_for(operation.reduction, operation.encoding);
  bool ascends = operation.reduction == Reduction::Maximum;
  return from_words(
      ascends ? low_word(top) : ~low_word(top),
      rank_of(high_word(top), ranking));
}

template <typename T>
inline T ring_operation(T a, T b, Reduction reduction) {
  if (reduction == Reduction::Multiply) {
    return a * b;
  }
  return reduction == Reduction::Add ? a + b : a - b;
}

struct Natively {
  static ulong combine(ulong a, ulong b, const constant Operation& operation) {
    Reduction reduction = operation.reduction;
    switch (reduction) {
      case Reduction::Maximum:
      case Reduction::Minimum:
        return rank_of_element(b, operation) > rank_of_element(a, operation)
            ? b
            : a;
      case Reduction::And:
        return a & b;
      case Reduction::Or:
        return a | b;
      case Reduction::Xor:
        return a ^ b;
      default:
        break;
    }
    if (!is_float(operation.encoding)) {
      return ring_operation(a, b, reduction);
    }
    float x = decode_float(uint(a), operation.encoding);
    float y = decode_float(uint(b), operation.encoding);
    return encode_float(
        reduction == Reduction::Divide ? x / y
                                       : ring_operation(x, y, reduction),
        operation.encoding);
  }
};

// For the float arithmetic that would otherwise go to the ordered engine.
struct InSoftware {
  static ulong combine(ulong a, ulong b, const constant Operation& operation) {
    Reduction reduction = operation.reduction;
    switch (operation.encoding) {
      case Encoding::Float16:
        return Steps<Binary16>::applied(uint(a), uint(b), reduction);
      case Encoding::BFloat16:
        return Steps<Brain16>::applied(uint(a), uint(b), reduction);
      case Encoding::Float32:
        return Steps<Binary32>::applied(uint(a), uint(b), reduction);
      case Encoding::Float64:
        return Steps<Binary64>::applied(a, b, reduction);
      default:
        return Steps<Complex<Binary32>>::applied(a, b, reduction);
    }
  }
};

// For slots that the shape of the index proves distinct.
struct Plainly {
  static ulong load(device uchar* target, size_t slot, uint bytes) {
    return load_element(target, slot, bytes);
  }

  static void store(device uchar* target, size_t slot, uint bytes, ulong bits) {
    store_element(target, slot, bytes, bits);
  }
};

// For slots of whole words that the user promised are distinct. If they are
// not, one holds a wrong value, but there is no data race.
struct Atomically {
  static ulong load(device uchar* target, size_t slot, uint bytes) {
    device metal::atomic_uint* words = as_words(target + slot * bytes);
    return from_words(
        load_word(words), bytes == 8u ? load_word(words + 1) : 0u);
  }

  static void store(device uchar* target, size_t slot, uint bytes, ulong bits) {
    device metal::atomic_uint* words = as_words(target + slot * bytes);
    store_word(words, low_word(bits));
    if (bytes == 8u) {
      store_word(words + 1, high_word(bits));
    }
  }
};

// A direct action.
template <typename Access, typename Arithmetic>
struct UpdateAlone {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bytes = arrays.operation->element_bytes;
    size_t slot = size_t(site.slot);
    ulong bits = load_update(arrays, site.update);
    if (arrays.operation->reduction != Reduction::Set) {
      bits = Arithmetic::combine(
          Access::load(arrays.target, slot, bytes), bits, *arrays.operation);
    }
    Access::store(arrays.target, slot, bytes, bits);
  }
};
