// The types and functions that Metal provides without any #include.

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

// Treats a scalar as a vector with one component.
template <typename T>
struct Components {
  typedef T Scalar;
  static constexpr int kCount = 1;

  static T at(T value, int) {
    return value;
  }
};

template <typename T, int N>
struct Components<T __attribute__((ext_vector_type(N)))> {
  typedef T Scalar;
  static constexpr int kCount = N;

  template <typename Vector>
  static T at(Vector value, int i) {
    return value[i];
  }
};

template <typename T>
constexpr bool is_scalar_or_vector =
    __is_arithmetic(typename Components<T>::Scalar);

// A vector's constructor, such as float4(a, b, c, d), which clang lacks.
template <typename Vector, typename... Arguments>
Vector construct(Arguments... arguments) {
  typedef typename Components<Vector>::Scalar Scalar;
  constexpr int size = Components<Vector>::kCount;
  constexpr int given = (Components<Arguments>::kCount + ... + 0);
  static_assert(
      given <= 1 || given == size,
      "a vector takes one value, or one for each component");
  Vector result = {};
  int next = 0;
  [[maybe_unused]] auto append = [&](auto argument) {
    typedef Components<decltype(argument)> From;
    for (int i = 0; i < (given == 1 ? size : From::kCount); i++) {
      result[next++] = Scalar(From::at(argument, i));
    }
  };
  (append(arguments), ...);
  return result;
}

// The line of a call, which shows whether threads wait at the same one. It is a
// default argument, and has its own type so that a shader cannot pass it by
// mistake.
struct CallSite {
  explicit CallSite(uint number) : number(number) {}
  uint number;
};

} // namespace metalsim

#define metalsim_call_site \
  metalsim::CallSite line = metalsim::CallSite(__builtin_LINE())

template <typename To, typename From>
To as_type(From from) {
  static_assert(
      sizeof(To) == sizeof(From) && metalsim::is_scalar_or_vector<To> &&
          metalsim::is_scalar_or_vector<From>,
      "as_type takes scalars and vectors of equal size");
  return __builtin_bit_cast(To, from);
}
