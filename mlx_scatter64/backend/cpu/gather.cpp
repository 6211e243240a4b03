#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/functors.h"
#include "mlx_scatter64/backend/cpu/huge_pages.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/split.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

template <typename T>
void run(
    const Job& job,
    T* result,
    const std::byte* operand,
    const std::byte* fill) {
  job.for_each_block([&](auto& at, auto* slots, auto count) {
    const auto& row = job.row();
    T* __restrict out = result + at.position;
    auto pitch = job.dim().position_stride;
    Strided<T> fills(fill, at.update, job.dim().update_stride);
    auto row_of = [&](int64_t i) {
      return slots[i] == kDropped
          ? Strided<T>(fills.from(i).data, 0, row.update_stride)
          : Strided<T>(operand, slots[i], row.slot_stride);
    };
    with_row_size(row.size, [&](auto size) {
      for (int64_t i = 0; i < count; ++i) {
        if (auto from = row_of(i); size == 1 || from.stride == 1) {
          std::memcpy(out + i * pitch, from.data, size * sizeof(T));
        } else {
          reduce_row<Replace>(out + i * pitch, 1, from, size);
        }
      }
    });
  });
}

} // namespace
} // namespace cpu

void Gather::eval_cpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto& out = outputs[0];
  out.set_data(allocate(out.nbytes()));
  if (out.size() == 0) {
    return;
  }
  cpu::advise_huge_pages(out.data<void>(), out.nbytes());
  auto& operand = inputs[kOperand];
  cpu::Job job(gather_layout(inputs, spec_), inputs);
  auto split = cpu::split_writes(job, out, &Dim::position_stride);
  cpu::with_bits(out.dtype(), [&]<typename T>(T) {
    cpu::dispatch(
        stream(),
        inputs,
        out,
        [job = std::move(job),
         split,
         result = out.data<T>(),
         slots = operand.size() ? operand.data<std::byte>() : nullptr,
         fill = inputs[kUpdates].data<std::byte>()] {
          split.for_each_piece(job, [&](auto& piece, int) {
            cpu::run(piece, result, slots, fill);
          });
        });
  });
}

} // namespace mlx_scatter64
