#include "mlx_scatter64/backend/cpu/sums.h"

#include "kernels/shared/params.h"
#include "mlx_scatter64/backend/common/accuracy.h"

namespace mlx_scatter64::cpu {

SumMethod sum_method(const Job& job, mx::Dtype dtype, const CallSpec& spec) {
  using enum SumMethod;
  auto encoding = encoding_of(dtype);
  bool is_mean = spec.kind == CallKind::FloatMean;
  if (!is_float_sum(spec, encoding)) {
    return spec.kind == CallKind::IntegerMean ? IntegerMean : InPlace;
  }
  if (spec.options.deterministic || encoding == Encoding::Float64) {
    return spec.options.deterministic || is_mean ? FixedPoint : InPlace;
  }
  auto most = spec.options.promises_distinct_slots()
      ? 1
      : job.layout().most_updates_of_a_slot();
  if (is_mean || (is_half(encoding) && most > 1)) {
    return Wide;
  }
  return most > kMaxPlainUpdates ? Counted : InPlace;
}

int64_t total_bytes(SumMethod method, mx::Dtype dtype) {
  int parts = dtype == mx::complex64 ? 2 : 1;
  int words = dtype == mx::float64 ? kFixed64Words : kFixed32Words;
  switch (method) {
    case SumMethod::Wide:
      return parts * sizeof(double);
    case SumMethod::FixedPoint:
      return parts * (words + 1) * sizeof(uint32_t);
    case SumMethod::IntegerMean:
      return sizeof(__int128);
    case SumMethod::InPlace:
    case SumMethod::Counted:
      break;
  }
  return 0;
}

} // namespace mlx_scatter64::cpu
