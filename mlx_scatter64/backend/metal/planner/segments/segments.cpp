// Plans the kernels of kernels/segments/.

#include "mlx_scatter64/ops/segments.h"
#include "kernels/segments/params.h"
#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/algorithms/sort.h"

namespace mlx_scatter64 {

using namespace metal;
using enum KernelId;

namespace {

constexpr Buffer kResultBuffer = output_buffer(0);

// The multiplier is 2^(31 + shift) / divisor, rounded up. It is too great by
// less than 1, which adds less than 1 / divisor to the quotient of a 31-bit
// number.
Divisor divisor_of(int64_t divisor) {
  uint32_t shift = bits_to_cover(divisor);
  auto multiplier = tiles_to_cover(int64_t{1} << (31 + shift), divisor);
  return {uint32_t(divisor), uint32_t(multiplier), shift};
}

struct SegmentPlan : Plan {
  explicit SegmentPlan(SegmentCall own)
      : call(std::move(own)), layout(call.layout()) {}

  /** Metal needs an argument bound even if the call has no such array. */
  Argument input(SegmentInput role) const {
    return call.has(role) ? Argument(input_buffer(call.position(role)))
                          : uint64_t{0};
  }

  /** Adds the passes with `threads` threads for each of an item's `units`. */
  void for_units(
      KernelId id,
      int64_t units,
      int64_t threads,
      Arguments arguments,
      std::initializer_list<SegmentInput> inputs = {}) {
    for (auto role : inputs) {
      arguments.push_back(input(role));
    }
    arguments.push_back(layout);
    int64_t count = units * layout.batch;
    int64_t most = std::max<int64_t>(tuning::kPassThreads / threads, 1);
    UnitParams params{
        0,
        divisor_of(units),
        divisor_of(threads),
        divisor_of(threads / std::max(layout.heads, 1u))};
    for (int64_t first = 0; first < count; first += most) {
      params.first = first;
      for_threads(id, std::min(most, count - first) * threads, arguments)
          .arguments.push_back(params);
    }
  }

  int64_t slots(uint32_t level) const {
    return (layout.entries >> kPieceBits * level) + 1;
  }

  /** Adds the passes of pieces.metal. Each thread has `words` in a slot. */
  void for_levels(
      KernelId id,
      int64_t last_units,
      int64_t threads,
      int64_t words,
      std::initializer_list<SegmentInput> inputs) {
    LevelParams params{};
    uint32_t levels = 0;
    while (layout.entries > int64_t{kPieceSize} << kPieceBits * levels) {
      params.slots_before[++levels] = params.slots;
      params.slots += slots(levels);
    }
    auto scratch = add_scratch(
        std::max<int64_t>(
            int64_t{layout.batch} * params.slots * threads * words, 1) *
        kWordBytes);
    for (; params.levels <= levels; ++params.levels) {
      params.is_last = params.levels == levels;
      for_units(
          id,
          params.is_last ? last_units : slots(params.levels + 1),
          threads,
          {written(kResultBuffer), written(scratch), params},
          inputs);
    }
  }

  SegmentCall call;
  SegmentLayout layout;
};

struct ReducingKernel {
  KernelId by_one;
  KernelId by_four;
  int words;
};

ReducingKernel kernel_for(const SegmentLayout& layout) {
  bool on_floats = is_float(layout.encoding);
  ReducingKernel scaled{SumScaledFloats1, SumScaledFloats4, kScaledSumWords};
  switch (layout.reduction) {
    case SegmentReduction::Sum:
      if (!on_floats) {
        return {SumIntegers1, SumIntegers4, kPairWords};
      } else if (layout.element_bytes[kTargetGate] > 0) {
        return {SumGatedFloats1, SumGatedFloats4, kSingleWord};
      } else if (layout.encoding == Encoding::Float16) {
        return {SumHalves1, SumHalves4, kSingleWord};
      } else if (layout.encoding == Encoding::BFloat16) {
        // float32 totals would have no more range than it has.
        return scaled;
      }
      return {SumFloats1, SumFloats4, kSingleWord};
    case SegmentReduction::Mean:
      if (on_floats) {
        return scaled;
      }
      return {AverageIntegers1, AverageIntegers4, kIntegerMeanWords};
    case SegmentReduction::Maximum:
    case SegmentReduction::Minimum:
      break;
  }
  if (layout.winner != Winner::Value) {
    return on_floats
        ? ReducingKernel{FindBestFloats1, FindBestFloats4, kFirstBestWords}
        : ReducingKernel{FindBestIntegers1, FindBestIntegers4, kFirstBestWords};
  } else if (on_floats) {
    return {CompareFloats1, CompareFloats4, kSingleWord};
  }
  return {CompareIntegers1, CompareIntegers4, kPairWords};
}

// The two kernels of offsets.metal, for one kind of scan.
struct ScanKernels {
  KernelId total_tiles;
  KernelId scan;
};

void add_scan(
    Plan& plan,
    ScanKernels kernels,
    int64_t batch,
    OffsetParams params,
    Buffer given,
    Buffer result) {
  params.tiles = tiles_to_cover(params.length, kOffsetTileSize);
  int64_t tiles = batch * params.tiles;
  // With no totals, the kernel does not read this.
  auto totals = given;
  if (params.tiles > tuning::kRereadOffsetTiles) {
    totals = plan.add_scratch(tiles * kWordBytes);
    plan.for_simd_groups(
        kernels.total_tiles, tiles, {written(totals), given, params});
    params.joined_totals = params.tiles;
  }
  if (params.tiles > tuning::kRereadOffsetTotals) {
    // Once the totals are scanned too, a tile needs only the one before it.
    auto scanned = plan.add_scratch(tiles * kWordBytes);
    OffsetParams of_totals{.length = params.tiles, .element_bytes = kWordBytes};
    add_scan(plan, kernels, batch, of_totals, totals, scanned);
    totals = scanned;
    params.joined_totals = 1;
  }
  auto& pass = plan.for_threads(
      kernels.scan,
      tiles * kOffsetThreads,
      {written(result), given, params, totals});
  pass.threads = kOffsetThreads;
  pass.needs_all_threads = true;
}

Plan plan_offsets(
    const mx::array& integers,
    ScanKernels kernels,
    uint32_t leading_zeros) {
  OffsetParams params{
      .length = uint32_t(integers.shape(1)),
      .element_bytes = uint32_t(integers.itemsize()),
      .is_signed = mx::issubdtype(integers.dtype(), mx::signedinteger),
      .leading_zeros = leading_zeros};
  Plan plan;
  add_scan(
      plan, kernels, integers.shape(0), params, input_buffer(0), kResultBuffer);
  return plan;
}

} // namespace

bool metal::grouping_pays(const SegmentLayout& layout) {
  double row = double(layout.batch) * layout.width;
  bool compares = layout.reduction == SegmentReduction::Maximum ||
      layout.reduction == SegmentReduction::Minimum;
  // The gradient of a grouped maximum would copy halves to float32.
  return layout.width >= tuning::kGroupedRow &&
      row * layout.entries >= tuning::kGroupedElements &&
      layout.targets <= layout.entries / tuning::kGroupedSegment &&
      !(compares && layout.winner == Winner::Value && is_half(layout.encoding));
}

Plan GroupEntries::plan(const Arrays& inputs) const {
  uint32_t batch = inputs[0].shape(0), entries = inputs[0].shape(1);
  uint32_t targets = bare_.spec.targets, count = batch * entries;
  GroupParams params{
      .by_entries = divisor_of(entries),
      .by_keys = divisor_of(targets + 1),
      .entries = count,
      .keys = batch * (targets + 1),
      .id_words = uint32_t(inputs[0].itemsize() / kWordBytes),
      .wrap = bare_.spec.wraps ? targets : 0,
      .order_groups =
          uint32_t(tiles_to_cover(count, int{kSimdWidth} * kBatchSize))};
  Plan plan;
  EntryList list{
      add_entries(plan, count), add_entries(plan, count), count, count};
  plan.for_items(
          MakeSegmentKeys,
          count,
          {written(list.entries),
           written(output_buffer(kTargetIds)),
           input_buffer(0),
           params})
      .load_in_batches();
  plan_sort(plan, list, bits_to_cover(params.keys));
  plan.for_simd_groups(
      ListSegments,
      params.order_groups + tiles_to_cover(params.keys, kSimdWidth),
      {written(output_buffer(kTargetOffsets)),
       written(output_buffer(kTargetOrder)),
       list.entries,
       params});
  return plan;
}

Plan CleanOffsets::plan(const Arrays& inputs) const {
  return plan_offsets(inputs[0], {FindTileMaxima, ScanMaxima}, 0);
}

Plan SumCounts::plan(const Arrays& inputs) const {
  return plan_offsets(inputs[0], {SumTilesOfCounts, ScanSums}, 1);
}

Plan ExpandOffsets::plan(const Arrays& inputs) const {
  SegmentPlan plan(call_of(inputs));
  int64_t entries = plan.layout.entries;
  uint32_t steps = std::min(
      steps_to_fill(entries * plan.layout.batch),
      tiles_to_cover(entries, kSimdWidth));
  plan.for_units(
      FindSegments,
      tiles_to_cover(entries, steps * kSimdWidth),
      kSimdWidth,
      {written(kResultBuffer), steps},
      {kTargetOffsets});
  return plan;
}

Plan ReduceEntries::plan(const Arrays& inputs) const {
  SegmentPlan plan(call_of(inputs));
  auto& layout = plan.layout;
  auto kernel = kernel_for(layout);
  int columns = layout.channels >= kBatchSize ? int{kBatchSize} : 1;
  plan.for_levels(
      columns > 1 ? kernel.by_four : kernel.by_one,
      layout.targets,
      layout.heads * tiles_to_cover(layout.channels, columns),
      columns * kernel.words,
      {kTargetOffsets,
       kTargetOrder,
       kSourceIds,
       kSourceRows,
       kWeights,
       kTargetGate,
       kSourceGate,
       kGateWeights});
  return plan;
}

Plan DotEntries::plan(const Arrays& inputs) const {
  SegmentPlan plan(call_of(inputs));
  auto& layout = plan.layout;
  uint32_t lane_bits = std::min<uint32_t>(
      std::bit_width(layout.channels / (2 * tuning::kDottedColumns)),
      kSimdBits);
  plan.for_units(
      DotRows,
      layout.entries,
      layout.heads << lane_bits,
      {written(kResultBuffer), lane_bits},
      {kTargetIds,
       kSourceIds,
       kTargetRows,
       kSourceRows,
       kTargetGate,
       kSourceGate,
       kGateWeights});
  return plan;
}

Plan SoftmaxEntries::plan(const Arrays& inputs) const {
  SegmentPlan plan(call_of(inputs));
  plan.for_levels(
      plan.call.has(kWeights) ? SoftmaxChanges : SoftmaxSegments,
      plan.layout.targets + plan.slots(1),
      plan.layout.width,
      kSummaryWords,
      {kTargetOffsets, kTargetOrder, kSourceRows, kWeights});
  return plan;
}

} // namespace mlx_scatter64
