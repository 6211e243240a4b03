#include "mlx_scatter64/backend/metal/planner/copy.h"

#include "mlx/backend/common/utils.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

Pass from_first_input(Action action, Layout layout, Operation operation) {
  auto kernel = kernel_for(action, layout);
  auto pass = make_pass(kernel, std::move(layout), operation, kResultBuffer);
  pass.source = kOperandBuffer;
  return pass;
}

Pass copy_words(int64_t count) {
  Operation copy{.word_count = static_cast<uint32_t>(count)};
  auto pieces = sweep_layout(count / kCopyPieceWords);
  return from_first_input(Action::CopyWords, std::move(pieces), copy);
}

// In the widest pieces that the layout and its alignment allow.
Pass copy_strided(const mx::array& input) {
  auto shape = input.shape();
  auto strides = input.strides();
  for (auto& stride : strides) {
    stride *= static_cast<int64_t>(input.itemsize());
  }
  shape.push_back(input.itemsize());
  strides.push_back(1);
  auto layout = copy_layout(shape, strides);

  auto last = layout.pop_dim();
  // The piece's size is the lowest bit that is set in any of these.
  int64_t multiples = last.update_stride == 1 ? last.size : 1;
  multiples |= input.offset() | sizeof(uint64_t);
  for (auto& dim : layout.dims) {
    multiples |= dim.update_stride;
  }
  uint32_t bytes = multiples & -multiples;
  for (auto& dim : layout.dims) {
    dim.update_stride /= bytes;
    dim.slot_stride /= bytes;
  }
  last.size /= bytes;
  if (last.size > 1) {
    layout.dims.push_back(last);
  }
  Operation copy{.reduction = Reduction::Set, .element_bytes = bytes};
  return from_first_input(Action::Store, std::move(layout), copy);
}

} // namespace

Pass copy_pass(const mx::array& input) {
  int64_t words = input.nbytes() / kWordBytes;
  // The flags of an array that is not yet evaluated mean nothing.
  bool is_words =
      input.strides() == mx::make_contiguous_strides(input.shape()) &&
      (input.nbytes() | input.offset()) % kWordBytes == 0 &&
      words >= kCopyPieceWords && words <= tuning::kNarrowLimit;
  return is_words ? copy_words(words) : copy_strided(input);
}

Pass widening_pass(const mx::array& input) {
  Operation from{
      .update_encoding = encoding_of(input.dtype()),
      .update_bytes = input.dtype().size()};
  return from_first_input(
      Action::Widen, copy_layout(input.shape(), input.strides()), from);
}

} // namespace mlx_scatter64::metal
