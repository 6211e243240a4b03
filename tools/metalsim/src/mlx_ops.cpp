// MLX's own ops on the simulated GPU. They run their CPU code, and this file
// adds what their Metal kernels do differently.

#include "mlx_ops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>
#include <unordered_set>

#include "metal_device.h"
#include "mlx/backend/common/copy.h"
#include "mlx/backend/common/utils.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx/dtype_utils.h"
#include "mlx/primitives.h"

namespace metalsim {

namespace {

using namespace mlx::core;

// Such as "View" for "View uint64".
std::string_view kind_of(const array& a) {
  std::string_view name = a.primitive().name();
  return name.substr(0, name.find(' '));
}

// MLX raises this in its Metal eval_gpu, which does not run here.
void reject_64_bit_scatter(const array& out) {
  std::string_view name = out.primitive().name();
  auto kind = kind_of(out);
  bool complex_sum = out.dtype() == complex64 && name.ends_with(" Sum");
  if ((kind == "Scatter" || kind == "ScatterAxis") && out.itemsize() == 8 &&
      !complex_sum) {
    std::ostringstream msg;
    msg << "[" << kind << "::eval_gpu] Does not support " << out.dtype();
    throw std::invalid_argument(msg.str());
  }
}

bool is_view(const array& a) {
  static const std::unordered_set<std::string_view> may_be_views{
      "AsStrided",
      "Broadcast",
      "BroadcastAxes",
      "Contiguous",
      "Copy",
      "CustomTransforms",
      "Depends",
      "ExpandDims",
      "Flatten",
      "Reshape",
      "Slice",
      "Split",
      "Squeeze",
      "StopGradient",
      "Transpose",
      "Unflatten",
      "View"};
  return may_be_views.contains(kind_of(a)) &&
      std::ranges::count(
          a.inputs(), a.data_shared_ptr(), &array::data_shared_ptr) > 0;
}

void require_aligned_inputs(const array& a) {
  for (auto& in : a.inputs()) {
    require(
        in.size() == 0 || in.offset() % in.itemsize() == 0,
        std::string("MLX's kernel for ") + a.primitive().name() +
            " is given an array that is misaligned for its type");
  }
}

// Metal rounds toward zero and saturates, and makes a NaN 0. x86 does not.
template <typename Integer>
Integer saturated(float x) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(x)     ? 0
      : x >= Limits::max() ? Limits::max()
      : x <= Limits::min() ? Limits::min()
                           : static_cast<Integer>(x);
}

bool casts_floats_to_integers(const array& a) {
  return kind_of(a) == "AsType" && a.size() > 0 &&
      issubdtype(a.inputs()[0].dtype(), inexact) &&
      issubdtype(a.dtype(), integer);
}

// `out` is dense or has the strides of `in`, whose buffer it may have taken.
void cast_to_integers(const array& in, array& out) {
  bool keeps_strides = in.flags().contiguous;
  if (keeps_strides) {
    set_copy_output_data(in, out, CopyType::Vector);
  } else {
    out.set_data(allocator::malloc(out.nbytes()));
  }
  dispatch_inexact_types(in.dtype(), "AsType", [&](auto from) {
    dispatch_int_types(out.dtype(), "AsType", [&](auto to) {
      using Integer = MLX_GET_TYPE(to);
      auto* floats = in.data<MLX_GET_TYPE(from)>();
      for (size_t n = 0; n < out.data_size(); ++n) {
        out.data<Integer>()[n] = saturated<Integer>(
            float(floats[keeps_strides ? n : elem_to_loc(n, in)]));
      }
    });
  });
}

void count(const array& a, const std::vector<array>& outputs) {
  uint64_t bytes = 0;
  for (auto* arrays : {&a.inputs(), &outputs}) {
    for (auto& each : *arrays) {
      bytes += std::min(each.data_size(), each.size()) * each.itemsize();
    }
  }
  std::lock_guard lock(state().mutex);
  for (auto& counters : state().open_counters) {
    counters.mlx_ops += 1;
    counters.mlx_bytes += bytes;
  }
}

} // namespace

void run_on_cpu(array& a, std::vector<array>& outputs) {
  auto& p = a.primitive();
  run_encoded_work();
  p.eval_cpu(a.inputs(), outputs);
  drain(p.stream());
  cpu::get_command_encoder(p.stream()).temporaries().clear();
}

void run_mlx_op_on_gpu(array& a, std::vector<array>& outputs) {
  reject_64_bit_scatter(a);
  if (casts_floats_to_integers(a)) {
    run_encoded_work();
    cast_to_integers(a.inputs()[0], a);
  } else {
    run_on_cpu(a, outputs);
  }
  if (!is_view(a)) {
    require_aligned_inputs(a);
    count(a, outputs);
  }
}

} // namespace metalsim
