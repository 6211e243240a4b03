#include "mlx/backend/common/utils.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"

namespace mlx_scatter64::metal {

namespace {

// True of a broadcast scalar, which is what a segment op starts from.
bool repeats_one_element(const mx::array& input) {
  return std::ranges::none_of(
      copy_layout(input.shape(), input.strides()).dims, &Dim::update_stride);
}

// In the widest pieces that the layout and its alignment allow.
void copy_strided(ScatterPlan& plan, const mx::array& input) {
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
  plan.for_sites(
      KernelId::CopyStrided,
      layout,
      {written(kResultBuffer), kOperandBuffer, bytes});
}

} // namespace

Plan plan_copy(const mx::array& input, Plan then) {
  ScatterPlan plan;
  int64_t words = input.nbytes() / kWordBytes;
  if (then.loads_whole_words && input.nbytes() % kWordBytes != 0) {
    auto last_word = kResultBuffer;
    last_word.offset = words * kWordBytes;
    plan.for_threads(
        KernelId::ClearWord, 1, {written(last_word), TableParams{}});
  }
  bool is_words = input.nbytes() % kWordBytes == 0 &&
      words >= kCopyPieceWords && words <= tuning::kNarrowLimit;
  Arguments arguments{written(kResultBuffer), kOperandBuffer, uint32_t(words)};
  // The flags of an array that is not yet evaluated mean nothing.
  if (is_words && input.offset() % kWordBytes == 0 &&
      input.strides() == mx::make_contiguous_strides(input.shape())) {
    plan.for_pieces(KernelId::CopyWords, words / kCopyPieceWords, arguments);
  } else if (is_words && is_aligned(input) && repeats_one_element(input)) {
    arguments.push_back(uint32_t(input.itemsize()));
    plan.for_pieces(
        KernelId::RepeatElement, words / kCopyPieceWords, arguments);
  } else {
    copy_strided(plan, input);
  }
  then.passes.insert(
      then.passes.begin(), plan.passes.begin(), plan.passes.end());
  return then;
}

Plan plan_widening(const mx::array& input) {
  Operation from{
      .update_encoding = encoding_of(input.dtype()),
      .update_bytes = input.dtype().size()};
  ScatterPlan plan;
  plan.for_sites(
      KernelId::WidenToFloat64,
      copy_layout(input.shape(), input.strides()),
      {written(kResultBuffer), kOperandBuffer, from});
  return plan;
}

} // namespace mlx_scatter64::metal
