// What a shader may use without including anything.

#pragma once

#include "abi.h"

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef unsigned long size_t;
typedef char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef ulong uint64_t;
typedef uint uint2 __attribute__((ext_vector_type(2)));
typedef uint uint3 __attribute__((ext_vector_type(3)));
// Clang packs a vector of bool into bits, where Metal gives each a byte.
typedef signed char bool4 __attribute__((ext_vector_type(4)));

namespace metalsim {

template <typename T, typename... Choices>
constexpr bool is_one_of = (__is_same(T, Choices) || ...);

template <typename T>
constexpr bool is_scalar_or_vector =
    __is_arithmetic(T) || is_one_of<T, uint2, uint3, bool4>;

// Tells calls apart. As a default argument, it cannot be passed by mistake.
struct Line {
  explicit Line(uint number) : number(number) {}
  uint number;
};

} // namespace metalsim

#define metalsim_line metalsim::Line line = metalsim::Line(__builtin_LINE())

template <typename To, typename From>
To as_type(From from) {
  static_assert(
      sizeof(To) == sizeof(From) && metalsim::is_scalar_or_vector<To> &&
          metalsim::is_scalar_or_vector<From>,
      "as_type takes scalars and vectors of equal size");
  return __builtin_bit_cast(To, from);
}
