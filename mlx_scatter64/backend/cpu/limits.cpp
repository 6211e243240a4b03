#include "mlx_scatter64/backend/common/limits.h"

#include <cmath>

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/cpu/ordered.h"
#include "mlx_scatter64/backend/cpu/with_totals.h"
#include "mlx_scatter64/widening.h"

namespace mlx_scatter64::cpu {

namespace {

// Private copies are not counted, as they are small or optional. Nor are the
// totals of heavy rows, whose number depends on the data.
Needs needs_of(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection) {
  auto& operand = inputs[kOperand];
  auto dtype = operand.dtype();
  if (spec.is_gather()) {
    return {};
  }
  double slots = element_count(operand.shape());
  Job job(scatter_layout(inputs, spec, selection));
  if (runs_in_order(job, dtype, spec)) {
    return {ordered_bytes(job, slots, dtype)};
  }
  double bytes = slots * total_bytes(sum_method(job, dtype, spec), dtype);
  bool is_banded = suits_bands(job, widens_on_read(inputs, spec), bytes);
  return {{is_banded ? Bands::bytes_for(job) : bytes}};
}

} // namespace

Limits limits() {
  return {INFINITY, needs_of};
}

} // namespace mlx_scatter64::cpu
