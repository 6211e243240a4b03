// Passing values between the lanes of a SIMD group. All lanes must take part.
// Metal's SIMD functions reject 64-bit types, so those go as two words.

#pragma once

#include <metal_stdlib>

/** A bit for each lane. */
inline uint lanes_where(bool vote) {
  return uint(metal::simd_vote::vote_t(metal::simd_ballot(vote)));
}

inline uint last_lane(uint lanes) {
  return 31u - metal::clz(lanes);
}

inline bool has_lane(uint lanes, uint lane) {
  return (lanes >> lane & 1u) != 0u;
}

/** A broadcast. Every lane must pass the same `lane`. */
template <typename T>
inline T from_lane(T value, uint lane) {
  if constexpr (sizeof(T) == 8) {
    return as_type<T>(
        metal::simd_broadcast(as_type<uint2>(value), ushort(lane)));
  } else {
    return metal::simd_broadcast(value, ushort(lane));
  }
}

/** A shuffle down. The top `distance` lanes keep their own values. */
template <typename T>
inline T from_above(T value, uint distance) {
  if constexpr (sizeof(T) == 8) {
    return as_type<T>(
        metal::simd_shuffle_down(as_type<uint2>(value), ushort(distance)));
  } else {
    return metal::simd_shuffle_down(value, ushort(distance));
  }
}
