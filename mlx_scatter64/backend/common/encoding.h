#pragma once

#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

inline Encoding encoding_of(mx::Dtype dtype) {
  if (dtype == mx::float16) {
    return Encoding::Float16;
  } else if (dtype == mx::bfloat16) {
    return Encoding::BFloat16;
  } else if (dtype == mx::float32) {
    return Encoding::Float32;
  } else if (dtype == mx::float64) {
    return Encoding::Float64;
  } else if (dtype == mx::complex64) {
    return Encoding::Complex64;
  }
  return mx::issubdtype(dtype, mx::signedinteger) ? Encoding::Signed
                                                  : Encoding::Unsigned;
}

} // namespace mlx_scatter64
