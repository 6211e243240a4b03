#include "mlx_scatter64/core/capacity.h"

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/planner/plan.h"
#include "mlx_scatter64/ops/in_place.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace {

void check_order(
    Planned& primitive,
    const char* things,
    int64_t count,
    int64_t limit) {
  if (count > limit) {
    fail(
        primitive.op(),
        "The GPU would have to order ",
        count,
        " ",
        things,
        ", past its limit of ",
        limit,
        ". Split the array or the call, or pass stream=mx.cpu.");
  }
}

std::vector<double>
gpu_scratch(Planned& primitive, const Arrays& inputs, double work) {
  // A kernel finds an update by a 32-bit position, and sorts by a 32-bit key.
  constexpr int64_t kMaxNumberedPositions = int64_t{1} << 31;
  // Planning is too slow to do twice for every call. But the scratch of an op's
  // many calls adds up, so only a small share of memory may go uncounted.
  constexpr double kUncountedShare = 1.0 / 256;
  double room = std::min<double>(metal::max_buffer_bytes(), available_bytes());
  if (work * kMaxScratchBytesPerElement <= room * kUncountedShare &&
      work <= kMaxNumberedPositions) {
    return {};
  }
  auto plan = primitive.plan(inputs);
  check_order(
      primitive, "updates", plan.numbered_positions, kMaxNumberedPositions);
  check_order(primitive, "destinations", plan.sort_keys, UINT32_MAX);
  return {plan.scratch_bytes.begin(), plan.scratch_bytes.end()};
}

} // namespace

metal::Plan Planned::plan(const Arrays&) const {
  throw std::logic_error("[Scatter64] On the GPU, this op is made of others.");
}

double Planned::work(const Arrays& inputs) const {
  return std::ranges::max(inputs, {}, &mx::array::size).size();
}

std::vector<mx::Shape> Planned::output_shapes(const Arrays&) {
  reject_shapeless(op_);
}

// An earlier scatter has already checked room for its result.
bool may_be_donated(const mx::array& operand) {
  return (operand.is_available() && operand.data_size() >= operand.size()) ||
      primitive_of<Updating>(operand) || primitive_of<InPlaceResult>(operand);
}

std::vector<double> scratch_of(Planned& primitive, const Arrays& inputs) {
  double work = primitive.work(inputs);
  // A vmap may multiply a small size.
  bool is_small = work * kMaxScratchBytesPerElement < kUncheckedBytes &&
      std::ranges::none_of(inputs, &mx::array::is_tracer);
  if (work == 0 || is_small) {
    return {};
  }
  auto scratch = primitive.device() == mx::Device::gpu
      ? gpu_scratch(primitive, inputs, work)
      : primitive.cpu_scratch(inputs);
  for (auto& input : inputs) {
    bool is_dense = primitive_of<InPlaceResult>(input) ||
        (input.is_available() && input.flags().row_contiguous);
    if (primitive.needs_dense_inputs() && !is_dense) {
      scratch.push_back(element_count(input.shape()) * input.itemsize());
    }
  }
  return scratch;
}

void check_buffer(
    std::string_view op,
    const Purpose& purpose,
    double bytes,
    mx::Stream stream) {
  if (bytes >= kUncheckedBytes && stream.device == mx::Device::gpu &&
      bytes > metal::max_buffer_bytes()) {
    fail(
        op,
        purpose(),
        " needs a buffer of ",
        bytes,
        " bytes, past this GPU's limit of ",
        metal::max_buffer_bytes(),
        ". Split the array or the call.");
  }
}

void check_capacity(
    Planned& primitive,
    const Arrays& inputs,
    const std::vector<mx::Shape>& shapes,
    const std::vector<mx::Dtype>& dtypes,
    const Purpose& purpose) {
  double total = 0;
  auto add = [&](double bytes) {
    check_buffer(primitive.op(), purpose, bytes, primitive.stream());
    total += bytes;
  };
  auto check_total = [&] {
    if (total >= kUncheckedBytes) {
      check_memory(primitive.op(), purpose(), total);
    }
  };
  for (int n = 0; n < std::ssize(shapes); ++n) {
    bool is_in_place = n < primitive.in_place_outputs() &&
        (may_be_donated(inputs[n]) || primitive.work(inputs) == 0);
    add(is_in_place ? 0 : element_count(shapes[n]) * dtypes[n].size());
  }
  // First, as a backend cannot plan for sizes that overflow.
  check_total();
  if (auto scratch = scratch_of(primitive, inputs); !scratch.empty()) {
    std::ranges::for_each(scratch, add);
    check_total();
  }
}

Arrays checked_node(
    std::shared_ptr<Planned> primitive,
    const Arrays& inputs,
    std::vector<mx::Shape> shapes,
    const std::vector<mx::Dtype>& dtypes,
    const Purpose& purpose) {
  check_capacity(*primitive, inputs, shapes, dtypes, purpose);
  return mx::array::make_arrays(
      std::move(shapes), dtypes, std::move(primitive), inputs);
}

} // namespace mlx_scatter64
