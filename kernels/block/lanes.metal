// Passes values between the lanes (threads) of a SIMD group. Every lane must
// make each call. Metal's SIMD functions reject 64-bit types, so those travel
// as two 32-bit words.

#pragma once

#include <metal_stdlib>

#include "kernels/shared/params.h"

/** Waits for the whole threadgroup, and orders its own memory. */
inline void group_barrier() {
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
}

/** Bit n of the result is the vote of lane n. */
inline uint ballot(bool vote) {
  return uint(metal::simd_vote::vote_t(metal::simd_ballot(vote)));
}

inline uint last_lane(uint lanes) {
  return 31u - metal::clz(lanes);
}

inline bool has_lane(uint lanes, uint lane) {
  return (lanes >> lane & 1u) != 0u;
}

/** The value that `lane` holds. Every lane must pass the same `lane`. */
template <typename T>
inline T broadcast_lane(T value, uint lane) {
  if constexpr (sizeof(T) == 8) {
    return as_type<T>(
        metal::simd_broadcast(as_type<uint2>(value), ushort(lane)));
  } else {
    return metal::simd_broadcast(value, ushort(lane));
  }
}

/** The value `distance` lanes down. The bottom lanes get their own values. */
template <typename T>
inline T shuffle_up(T value, uint distance) {
  if constexpr (sizeof(T) == 8) {
    return as_type<T>(
        metal::simd_shuffle_up(as_type<uint2>(value), ushort(distance)));
  } else {
    return metal::simd_shuffle_up(value, ushort(distance));
  }
}

/** The value `distance` lanes up. The top lanes get their own values. */
template <typename T>
inline T shuffle_down(T value, uint distance) {
  if constexpr (sizeof(T) == 8) {
    return as_type<T>(
        metal::simd_shuffle_down(as_type<uint2>(value), ushort(distance)));
  } else {
    return metal::simd_shuffle_down(value, ushort(distance));
  }
}
