#include "mlx/allocator.h"
#include "mlx_scatter64/backend/cpu/job.h"
#include "mlx_scatter64/backend/cpu/reductions.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// Blocks come in the order of the output, so it is written from end to end.
template <typename T>
void run(
    const Job& job,
    T* out,
    const std::byte* operand,
    const std::byte* fill) {
  auto& row = job.row;
  job.for_each_block([&](auto& at, auto* slots, auto count) {
    auto row_of = [&](int64_t i) {
      return slots[i] == kDropped
          ? Run<T>(
                fill, at.update + i * job.dim.update_stride, row.update_stride)
          : Run<T>(operand, slots[i], row.slot_stride);
    };
    if (row.size == 1) {
      for (int64_t i = 0; i < count; ++i) {
        out[i] = row_of(i)[0];
      }
    } else {
      for (int64_t i = 0; i < count; ++i) {
        if (auto from = row_of(i); from.stride == 1) {
          std::memcpy(out + i * row.size, from.data, row.size * sizeof(T));
        } else {
          reduce_row<Replace>(out + i * row.size, 1, from, row.size);
        }
      }
    }
    out += count * row.size;
  });
}

} // namespace
} // namespace cpu

void Gather::eval_cpu(const std::vector<mx::array>& inputs, mx::array& out) {
  out.set_data(mx::allocator::malloc(out.nbytes()));
  if (out.size() == 0) {
    return;
  }
  auto& operand = inputs[kOperand];
  cpu::with_bits(out.dtype(), [&]<typename T>(T) {
    cpu::dispatch(
        stream(),
        inputs,
        out,
        [job = cpu::Job(gather_layout(inputs, spec_), inputs),
         result = out.data<T>(),
         slots = operand.size() ? operand.data<std::byte>() : nullptr,
         fill = inputs[kUpdates].data<std::byte>()] {
          cpu::run(job, result, slots, fill);
        });
  });
}

} // namespace mlx_scatter64
