// The host's own parts of the table in kernels/shared/reductions.h.

#pragma once

#include <cstring>

#include "mlx_scatter64/backend/common/encoding.h"

namespace mlx_scatter64 {

struct ReductionNames {
  Reduction reduction;
  const char* enumerator;
  /** The method of `at`. */
  const char* method;
  /** Empty if it has none. */
  const char* short_name;
};

constexpr ReductionNames kReductions[] = {
#define SCATTER64_NAMES(name, method, short_name, ...) \
  {Reduction::name, #name, method, short_name},
    SCATTER64_REDUCTIONS(SCATTER64_NAMES)
#undef SCATTER64_NAMES
};

constexpr const ReductionNames& names_of(Reduction reduction) {
  return kReductions[static_cast<int>(reduction)];
}

/** A scalar of `dtype`. */
inline mx::array identity_of(Reduction reduction, mx::Dtype dtype) {
  auto bits = identity_bits(reduction, encoding_of(dtype), dtype.size());
  bits = dtype == mx::bool_ ? bits != 0 : bits;
  mx::array scalar(0, dtype);
  std::memcpy(scalar.data<void>(), &bits, dtype.size());
  return scalar;
}

} // namespace mlx_scatter64
