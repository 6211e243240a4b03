#include "mlx_scatter64/backend/cpu/updates.h"

#include "mlx/dtype_utils.h"
#include "mlx_scatter64/backend/cpu/loops.h"

namespace mlx_scatter64::cpu {

namespace {

template <typename From, typename To>
struct Convert {
  To operator()(To, From update) const {
    return static_cast<To>(update);
  }
};

template <typename From, typename To>
void cast_tile(
    const std::byte* data,
    int64_t first,
    const Job& job,
    const Job& tile,
    std::byte* buffer) {
  auto* out = reinterpret_cast<To*>(buffer);
  auto height = tile.dim().size;
  auto width = tile.row().size;
  Strided<From> starts(data, first, job.dim().update_stride);
  if (width == 1) {
    return reduce_row<Convert<From, To>>(out, 1, starts, height);
  }
  for (int64_t i = 0; i < height; ++i) {
    Strided<From> row(starts.from(i).data, 0, job.row().update_stride);
    reduce_row<Convert<From, To>>(out + i * width, 1, row, width);
  }
}

} // namespace

Updates::Updates(const mx::array& array, mx::Dtype dtype)
    : data_(array.data<std::byte>()) {
  if (array.dtype() == dtype) {
    return;
  }
  // A bool is read as its byte, since a view may hold any value there.
  auto own = array.dtype() == mx::bool_ ? mx::uint8 : array.dtype();
  mx::dispatch_all_types(own, [&](auto tag) {
    using From = MLX_GET_TYPE(tag);
    if constexpr (sizeof(From) < 8 && !std::is_same_v<From, bool>) {
      if (mx::issubdtype(dtype, mx::floating)) {
        cast_ = dtype.size() == 4 ? cast_tile<From, float>
                                  : cast_tile<From, double>;
      } else if constexpr (std::is_integral_v<From>) {
        cast_ = dtype.size() == 4 ? cast_tile<From, uint32_t>
                                  : cast_tile<From, uint64_t>;
      }
    }
  });
}

void Updates::read(
    const Job& job,
    const std::function<void(const Job&, const std::byte*)>& use) const {
  if (!cast_) {
    return use(job, data_);
  }
  alignas(uint64_t) std::byte buffer[tuning::kCastUpdates * sizeof(uint64_t)];
  job.for_each_tile(tuning::kCastUpdates, [&](const Job& tile, int64_t first) {
    cast_(data_, first, job, tile, buffer);
    use(tile, buffer);
  });
}

} // namespace mlx_scatter64::cpu
