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

#define metalsim_vectors(T)                           \
  typedef T T##2 __attribute__((ext_vector_type(2))); \
  typedef T T##3 __attribute__((ext_vector_type(3))); \
  typedef T T##4 __attribute__((ext_vector_type(4)))

metalsim_vectors(float);
metalsim_vectors(half);
metalsim_vectors(int);
metalsim_vectors(uint);
typedef uint packed_uint4 __attribute__((ext_vector_type(4), aligned(4)));
// Clang packs a vector of bool into bits, where Metal gives each a byte.
typedef signed char bool4 __attribute__((ext_vector_type(4)));

namespace metalsim {

template <typename T, typename... Choices>
constexpr bool is_one_of = (__is_same(T, Choices) || ...);

template <typename T>
struct Parts {
  typedef T Scalar;
  static constexpr int kCount = 1;

  static T at(T value, int) {
    return value;
  }
};

template <typename T, int N>
struct Parts<T __attribute__((ext_vector_type(N)))> {
  typedef T Scalar;
  static constexpr int kCount = N;

  template <typename Vector>
  static T at(Vector value, int i) {
    return value[i];
  }
};

template <typename T>
constexpr bool is_scalar_or_vector = __is_arithmetic(typename Parts<T>::Scalar);

template <typename Vector, typename... Arguments>
Vector construct(Arguments... arguments) {
  typedef typename Parts<Vector>::Scalar Scalar;
  constexpr int size = Parts<Vector>::kCount;
  constexpr int given = (Parts<Arguments>::kCount + ... + 0);
  static_assert(
      given <= 1 || given == size,
      "a vector takes one value, or one for each part");
  Vector result = {};
  int next = 0;
  [[maybe_unused]] auto append = [&](auto argument) {
    typedef Parts<decltype(argument)> From;
    for (int i = 0; i < (given == 1 ? size : From::kCount); i++) {
      result[next++] = Scalar(From::at(argument, i));
    }
  };
  (append(arguments), ...);
  return result;
}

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
